// Inserts one row and a batch, and prints each item with the key that the library gives for it.
// The arguments are the library's name and the server's port.
import knex from "knex";
import { DataTypes, Sequelize } from "sequelize";
import { DataSource, EntitySchema } from "typeorm";

const [library, port] = process.argv.slice(2);
const url = `mysql://app@127.0.0.1:${port}/test`;
const batch = () => [0, 1, 2].map((i) => ({ item: `batch${i}` }));

const libraries = {
  async Sequelize() {
    const sequelize = new Sequelize(url, { logging: false });
    const Order = sequelize.define(
      "order",
      {
        id: { type: DataTypes.BIGINT, primaryKey: true, autoIncrement: true },
        item: DataTypes.STRING(40),
      },
      { timestamps: false },
    );
    await sequelize.sync({ alter: true });
    const orders = [await Order.create({ item: "one0" }), ...(await Order.bulkCreate(batch()))];
    await sequelize.close();
    return orders;
  },

  // Knex gives the first key of a batch.
  async Knex() {
    const db = knex({ client: "mysql2", connection: url });
    const [one] = await db("orders").insert({ item: "one0" });
    const [first] = await db("orders").insert(batch());
    await db.destroy();
    return [{ item: "one0", id: one }, ...batch().map((row, i) => ({ ...row, id: first + i }))];
  },

  // Whatever "synchronize" would change is printed as an item too.
  async TypeORM() {
    const Order = new EntitySchema({
      name: "orders",
      columns: {
        id: { type: "bigint", primary: true, generated: true },
        item: { type: "varchar", length: 40 },
      },
    });
    const source = await new DataSource({ type: "mysql", url, entities: [Order] }).initialize();
    const { upQueries } = await source.driver.createSchemaBuilder().log();
    await source.synchronize();
    const orders = source.getRepository(Order);
    const rows = [await orders.save({ item: "one0" }), ...batch()];
    await orders.insert(rows.slice(1));
    await source.destroy();
    return [...rows, ...upQueries.map(({ query }) => ({ item: "change", id: encodeURI(query) }))];
  },
};

for (const { item, id } of await libraries[library]()) {
  console.log(item, String(id));
}
