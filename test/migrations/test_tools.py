"""Migration tools, run by an owner who is no superuser."""

import subprocess
import sys

import sqlalchemy
from alembic.migration import MigrationContext
from alembic.operations import Operations

from .site import CONTACT, label

DJANGO = """
import sys
import django
from django.conf import settings
from django.db import connection, migrations, models
from django.db.migrations.state import ProjectState

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1",
                                          "USER": "migrator", "PORT": sys.argv[1], "NAME": sys.argv[2]}})
django.setup()
create = migrations.CreateModel("Lead", [("id", models.AutoField(primary_key=True)), ("email", models.TextField())])
state = ProjectState()
create.state_forwards("shop", state)
for operations in [
    [migrations.RenameField("Lead", "email", "old_email"),
     migrations.AddField("Lead", "email", models.EmailField(null=True))],
    [migrations.RemoveField("Lead", "email")],
    [migrations.RenameModel("Lead", "Prospect")],
    [create],
]:
    migration = migrations.Migration("step", "shop")
    migration.operations = operations
    with connection.schema_editor() as editor:
        state = migration.apply(state, editor)
"""


def test_django(site):
    site.migrate("CREATE TABLE shop_lead (id serial PRIMARY KEY, email text);" + label("COLUMN shop_lead.email"))
    subprocess.run([sys.executable, "-c", DJANGO, str(site.cluster.port), site.database], check=True)
    assert site.rule("SELECT email FROM shop_lead") == "restricted_column"
    assert site.rule("SELECT old_email FROM shop_prospect") == "restricted_column"
    assert site.rule("SELECT id FROM shop_lead") is None


def test_alembic_copying_a_table_to_alter_it(site):
    site.migrate(label("COLUMN people.email", CONTACT))
    token = site.value("SELECT email FROM people")
    engine = sqlalchemy.create_engine(site.cluster.url("migrator", site.database), poolclass=sqlalchemy.pool.NullPool)
    with engine.begin() as connection:
        with Operations(MigrationContext.configure(connection)).batch_alter_table("people", recreate="always") as batch:
            batch.add_column(sqlalchemy.Column("city", sqlalchemy.Text))
    assert site.model.execute("TABLE people").fetchall() == [(1, "Ann", token, None)]


def test_the_swap_that_dbt_makes_shows_nothing_between_its_steps(site):
    for kind in ["TABLE", "VIEW", "TABLE"]:
        former = site.owner.execute("SELECT table_type FROM information_schema.tables WHERE table_name = 'people'")
        for step in [f"CREATE {kind} people__dbt_tmp AS SELECT 2 AS id, 'bo@example.org' AS email",
                     "BEGIN; ALTER TABLE people RENAME TO people__dbt_backup;"
                     "ALTER TABLE people__dbt_tmp RENAME TO people; COMMIT",
                     f"DROP {former.fetchone()[0].split()[-1]} IF EXISTS people__dbt_backup CASCADE"]:
            site.migrate(step)
            assert site.rule("SELECT email FROM people") == "restricted_column"
    assert site.value("SELECT id FROM people") == 2
