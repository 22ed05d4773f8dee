import os

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.test import TestCase, TransactionTestCase

from shop.models import Order


def place_order(username: str) -> Order:
    return Order.objects.create(customer=User.objects.create(username=username), item="salt")


class WithFixtures(TestCase):
    fixtures = ["orders"]

    def test_new_keys_follow_the_fixtures(self) -> None:
        order = place_order("new")
        self.assertGreater(order.pk, 7)
        self.assertGreater(order.customer.pk, 3)

    def test_a_batch_gets_its_keys(self) -> None:
        batch = Order.objects.bulk_create(Order(customer_id=3, item="oil") for _ in range(100))
        stored = Order.objects.filter(item="oil").values_list("pk", flat=True)
        self.assertCountEqual([order.pk for order in batch], stored)

    def test_the_database_is_the_one_meant(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute("SELECT to_regclass('idgen_sequences') IS NOT NULL")
            served = cursor.fetchone()[0]
            if served:
                cursor.execute("SELECT count(*) FROM idgen_sequences")
                served = cursor.fetchone()[0]
            self.assertEqual(served, int(os.environ["SERVED_SEQUENCES"]))


class WithResetSequences(TransactionTestCase):
    reset_sequences = True

    def test_keys_start_at_one(self) -> None:
        self.assertEqual([place_order(name).pk for name in "abc"], [1, 2, 3])

    def test_keys_start_at_one_again(self) -> None:
        order = place_order("a")
        self.assertEqual((order.pk, order.customer.pk), (1, 1))

    def test_fixtures_can_be_loaded_between_inserts(self) -> None:
        place_order("before")
        call_command("loaddata", "orders", verbosity=0)
        self.assertEqual(place_order("after").pk, 8)
