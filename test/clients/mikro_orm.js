// mikro_orm.js ACTION...
//
// The actions are "sync" (updateSchema), "pending", which prints what that would run, and "save",
// which prints new keys.
import { EntitySchema, MikroORM } from "@mikro-orm/postgresql";

const Order = new EntitySchema({
  name: "Order",
  tableName: "orders",
  properties: {
    id: { type: "number", primary: true },
    item: { type: "string" },
  },
});
const { PGHOST, PGPORT, PGDATABASE } = process.env;
const orm = await MikroORM.init({
  entities: [Order],
  clientUrl: `postgresql://postgres@${PGHOST}:${PGPORT}/${PGDATABASE}`,
  schemaGenerator: { ignoreSchema: process.env.IGNORE_SCHEMA?.split(",") ?? [] },
});

const perform = {
  sync: () => orm.schema.updateSchema(),
  async pending() {
    const statements = await orm.schema.getUpdateSchemaSQL({ wrap: false });
    if (statements.trim() !== "") console.log(statements.trim());
  },
  async save() {
    const manager = orm.em.fork();
    const orders = ["tea", "rice", "salt"].map((item) => manager.create(Order, { item }));
    await manager.flush();
    console.log(orders.map((order) => order.id).join(" "));
  },
};
try {
  for (const action of process.argv.slice(2)) await perform[action]();
} finally {
  await orm.close();
}
