# An application's own tests, which know nothing of idgen.
require "active_record"
require "active_record/fixtures"
require "minitest/autorun"

ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV.fetch("PGDATABASE"))

class Customer < ActiveRecord::Base
  has_many :orders
end

class Order < ActiveRecord::Base
  belongs_to :customer
end

class OrdersTest < ActiveSupport::TestCase
  include ActiveRecord::TestFixtures
  self.fixture_path = "#{__dir__}/fixtures"
  fixtures :all

  test "new keys follow the fixtures" do
    assert_operator customers(:regular).orders.create!(item: "salt").id, :>, orders(:rice).id
    assert_operator Customer.create!.id, :>, customers(:regular).id
  end

  test "a batch gets its keys" do
    keys = Order.insert_all!(Array.new(100) { { item: "oil" } }).rows.flatten
    assert_equal Order.where(item: "oil").order(:id).ids, keys
  end

  test "a sequence can be reset" do
    Order.create!
    Order.delete_all
    Order.connection.reset_pk_sequence!("orders")
    assert_equal [1, 2], Array.new(2) { Order.create!.id }
  ensure
    Order.connection.set_pk_sequence!("orders", 1000)
  end
end
