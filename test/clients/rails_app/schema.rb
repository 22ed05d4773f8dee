ActiveRecord::Schema.define do
  create_table :customers do |t|
    t.string :name
  end

  create_table :orders do |t|
    t.references :customer, foreign_key: true
    t.string :item
  end
end
