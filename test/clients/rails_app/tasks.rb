# tasks.rb dump|load ruby|sql FILE: what Rails' db:schema:dump and db:schema:load do.
require "active_record"
require "active_record/database_configurations"

task, format, file = ARGV
config = ActiveRecord::DatabaseConfigurations::HashConfig.new(
  "test", "primary", { adapter: "postgresql", database: ENV.fetch("PGDATABASE") }
)
ActiveRecord::Base.establish_connection(config)
ENV["SCHEMA"] = file
ENV["VERBOSE"] = "false"
tasks = ActiveRecord::Tasks::DatabaseTasks
tasks.db_dir = __dir__
task == "dump" ? tasks.dump_schema(config, format.to_sym) : tasks.load_schema(config, format.to_sym, file)
