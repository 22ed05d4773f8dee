import { relations, sql } from "drizzle-orm";
import { bigint, pgTable, text, uuid } from "drizzle-orm/pg-core";

export const orders = pgTable("orders", {
  // The mode "number" would round a snowflake.
  id: bigint({ mode: "bigint" })
    .primaryKey()
    .default(sql`idgen_snowflake()`),
  // Written as PostgreSQL prints it, with the cast, or every push sees a change.
  no: bigint({ mode: "bigint" })
    .notNull()
    .default(sql`idgen_segment('order'::text)`),
  ref: uuid()
    .notNull()
    .default(sql`idgen_uuid()`),
  item: text().notNull(),
});

export const notes = pgTable("notes", {
  orderId: bigint("order_id", { mode: "bigint" }).references(() => orders.id),
});

export const notesRelations = relations(notes, ({ one }) => ({
  order: one(orders, { fields: [notes.orderId], references: [orders.id] }),
}));
