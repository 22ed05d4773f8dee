"""Copy this into an app's migrations. It covers the tables of earlier and later ones."""

from django.contrib.postgres.operations import CreateExtension
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial"), ("auth", "0012_alter_user_first_name_max_length")]

    operations = [
        CreateExtension("idgen"),
        migrations.RunSQL(
            "CALL idgen_adopt_schema('public')",
            reverse_sql="CALL idgen_adopt_schema('public', 'serial')",
        ),
    ]
