// Run "drizzle-kit push" first.
import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import { orders } from "./drizzle_schema.js";

const db = drizzle(new pg.Pool());

const one = await db.insert(orders).values({ item: "tea" }).returning();
const batch = await db
  .insert(orders)
  .values([{ item: "rice" }, { item: "salt" }, { item: "oil" }])
  .returning();

for (const order of [...one, ...batch]) {
  console.log(`${order.item} ${order.id} ${order.no} ${order.ref}`);
}
await db.$client.end();
