"""Copy this into an app's migrations, after those that create the tables."""

from django.contrib.postgres.operations import CreateExtension
from django.db import migrations


class Migration(migrations.Migration):
    # Lets the procedure commit table by table.
    atomic = False

    dependencies = [("shop", "0001_initial"), ("auth", "0012_alter_user_first_name_max_length")]

    operations = [
        CreateExtension("idgen"),
        migrations.RunSQL(
            "CALL idgen_adopt_schema('public')",
            reverse_sql="CALL idgen_adopt_schema('public', 'serial')",
        ),
    ]
