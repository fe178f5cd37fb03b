import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;

/** Uses the example shop as the role llm, and prints one line for each step. test_drivers.py checks the lines. */
public class JdbcClient {
  static int count(ResultSet rows) throws SQLException {
    int count = 0;
    while (rows.next()) {
      count++;
    }
    return count;
  }

  static void introspect(DatabaseMetaData catalog) throws SQLException {
    int columns = 0;
    for (ResultSet rows = catalog.getColumns(null, "wide", "%", "%"); rows.next(); ) {
      columns += rows.getString("TABLE_NAME").matches("t\\d+") ? 1 : 0;
    }
    System.out.println("columns " + columns);
    System.out.println("foreign keys " + count(catalog.getImportedKeys(null, "public", "order_items")));
    System.out.println("indexes " + count(catalog.getIndexInfo(null, "public", "orders", false, true)));
    System.out.println("types " + (count(catalog.getTypeInfo()) > 100));
  }

  static void repeatUntilPrepared(Connection connection) throws SQLException {
    PreparedStatement lookup = connection.prepareStatement("SELECT name FROM customers WHERE id = ?");
    ResultSet rows = null;
    for (int id = 1; id <= 10; id++) {
      lookup.setInt(1, id);
      rows = lookup.executeQuery();
    }
    rows.next();
    System.out.println("prepared " + rows.getString(1));
    System.out.println("nullable " + (rows.getMetaData().isNullable(1) != ResultSetMetaData.columnNoNulls));
  }

  static void stream(Connection connection, String query) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.setFetchSize(64);
      System.out.println("streamed " + count(statement.executeQuery(query)));
      connection.commit();
    } catch (SQLException refusal) {
      System.out.println("refused " + refusal.getSQLState());
      connection.rollback();
    }
  }

  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0], "llm", "")) {
      System.out.println("valid " + connection.isValid(30));
      connection.setSchema("public");
      connection.setTransactionIsolation(connection.getTransactionIsolation());
      introspect(connection.getMetaData());
      repeatUntilPrepared(connection);

      connection.setAutoCommit(false);
      connection.setReadOnly(true);
      stream(connection, "SELECT id FROM customers");
      connection.setReadOnly(false);
      stream(connection, "SELECT email FROM customers");
      stream(connection, "DELETE FROM orders RETURNING id");
      stream(connection, "SELECT id FROM orders");
    }
  }
}
