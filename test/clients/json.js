// A JSON number above 2^53 is rounded when JavaScript parses it, so an update by that ID misses its
// row or hits another. This reads IDs through JSON in several ways, updates by each, and prints how
// many updates found the right row.
import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import * as schema from "./drizzle_schema.js";

const pool = new pg.Pool();
const db = drizzle(pool, { schema });

await pool.query(`TRUNCATE orders, notes;
  INSERT INTO orders (item) SELECT 'item ' || n FROM generate_series(1, 100) n;
  INSERT INTO notes SELECT id FROM orders`);

async function throughJson(expression) {
  const { rows } = await pool.query(
    `SELECT json_agg(json_build_object('id', ${expression}, 'item', item)) AS orders FROM orders`,
  );
  return rows[0].orders;
}

// Drizzle fetches nested rows as JSON.
async function nested(options) {
  const notes = await db.query.notes.findMany({ with: { order: options } });
  return notes.map((note) => note.order);
}

async function updateEach(name, orders, key = "$1") {
  let right = 0;
  for (const order of orders) {
    const { rows } = await pool.query(
      `UPDATE orders SET item = item WHERE id = ${key} RETURNING item`,
      [order.id],
    );
    if (rows[0]?.item === order.item) right++;
  }
  console.log(name, String(right));
}

await updateEach("number", await throughJson("id"));
await updateEach("text", await throughJson("id::text"));
await updateEach("encoded", await throughJson("idgen_encode(id)"), "idgen_decode($1)");
await updateEach("nested_number", await nested(true));
await updateEach(
  "nested_text",
  await nested({
    columns: { item: true },
    extras: (order) => ({ id: sql`${order.id}::text`.as("id") }),
  }),
);
await pool.end();
