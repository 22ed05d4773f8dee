// A schema that knows nothing of idgen.
import { integer, pgTable, serial, text } from "drizzle-orm/pg-core";

export const orders = pgTable("orders", {
  id: serial().primaryKey(),
  no: integer().generatedAlwaysAsIdentity(),
  item: text(),
});
