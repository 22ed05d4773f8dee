// node-postgres returns a bigint as a string, which is exact. Never pass it through Number().
import pg from "pg";

const client = new pg.Client();
await client.connect();
await client.query(`CREATE TABLE orders (
  id   bigint PRIMARY KEY DEFAULT idgen_snowflake(),
  no   bigint NOT NULL DEFAULT idgen_segment('order'),
  ref  uuid   NOT NULL DEFAULT idgen_uuid(),
  item text   NOT NULL)`);

const one = await client.query("INSERT INTO orders (item) VALUES ($1) RETURNING *", ["tea"]);
const batch = await client.query(
  "INSERT INTO orders (item) SELECT unnest($1::text[]) RETURNING *",
  [["rice", "salt", "oil"]],
);

for (const order of [...one.rows, ...batch.rows]) {
  console.log(order.item, order.id, order.no, order.ref);
}
await client.end();
