# For config/initializers. ActiveRecord then takes an adopted column for the serial that it was, and
# writes the same db/schema.rb as before.
require "active_record/connection_adapters/postgresql_adapter"

ActiveRecord::ConnectionAdapters::PostgreSQLAdapter.prepend(Module.new do
  def extract_default_function(*)
    super&.sub(/\A(\w+\.)?idgen_nextval\(/, "nextval(")
  end
end)
