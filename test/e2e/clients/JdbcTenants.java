import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;

/** Takes a URL, a pin key and some SQL of a model's. Runs each for tenant 1, and prints its last value or its error. */
public class JdbcTenants {
  static String ask(Connection connection, String key, String sql) throws SQLException {
    try (PreparedStatement pin = connection.prepareStatement("SELECT copilot_guard.pin(?, ?::jsonb)");
        Statement statement = connection.createStatement()) {
      pin.setString(1, key);
      pin.setString(2, "{\"app.tenant_id\": \"1\"}");
      pin.execute();
      String last = "nothing";
      for (boolean hasRows = statement.execute(sql);
          hasRows || statement.getUpdateCount() != -1;
          hasRows = statement.getMoreResults()) {
        for (ResultSet rows = statement.getResultSet(); hasRows && rows.next(); ) {
          last = rows.getString(1);
        }
      }
      return last;
    } catch (SQLException refusal) {
      return refusal.getMessage().lines().findFirst().orElseThrow();
    } finally {
      connection.rollback();
    }
  }

  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      connection.setAutoCommit(false);
      for (String sql : Arrays.copyOfRange(arguments, 2, arguments.length)) {
        System.out.println(ask(connection, arguments[1], sql));
      }
    }
  }
}
