// typeorm.js ACTION...
//
// The actions are "drop" (dropSchema), "sync", "pending", which prints what a sync or a generated
// migration would run, and "save", which prints new keys.
import { DataSource, EntitySchema } from "typeorm";

const Order = new EntitySchema({
  name: "orders",
  columns: {
    id: { primary: true, type: "int", generated: "increment" },
    no: { type: "int", generated: "identity", generatedIdentity: "ALWAYS" },
    item: { type: "text" },
  },
});
const source = await new DataSource({ type: "postgres", entities: [Order] }).initialize();

const perform = {
  drop: () => source.dropDatabase(),
  sync: () => source.synchronize(),
  async pending() {
    const { upQueries } = await source.driver.createSchemaBuilder().log();
    for (const { query } of upQueries) console.log(query);
  },
  async save() {
    const orders = source.getRepository(Order);
    const one = await orders.save({ item: "tea" });
    const batch = await orders.save([{ item: "rice" }, { item: "salt" }]);
    console.log([one, ...batch].map((order) => order.id).join(" "));
  },
};
try {
  for (const action of process.argv.slice(2)) await perform[action]();
} finally {
  await source.destroy();
}
