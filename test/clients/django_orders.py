"""idgen from Django 5 or later: db_default leaves the value to the database and reads it back."""

import os

import django
from django.conf import settings
from django.db import connection, models
from django.db.models import Func, Value

settings.configure(
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    }
)
django.setup()


class Order(models.Model):
    id = models.BigIntegerField(primary_key=True, db_default=Func(function="idgen_snowflake"))
    no = models.BigIntegerField(db_default=Func(Value("order"), function="idgen_segment"))
    ref = models.UUIDField(db_default=Func(function="idgen_uuid"))
    item = models.TextField()

    class Meta:
        app_label = "shop"
        db_table = "orders"


# In a project, a migration does this.
with connection.schema_editor() as editor:
    editor.create_model(Order)

one = Order.objects.create(item="tea")
batch = Order.objects.bulk_create([Order(item=item) for item in ("rice", "salt", "oil")])

for order in [one, *batch]:
    print(order.item, order.id, order.no, order.ref)
