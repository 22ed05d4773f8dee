export default {
  dialect: "postgresql",
  schema: "./drizzle_schema.js",
  dbCredentials: { url: process.env.DATABASE_URL },
  // Otherwise a push tries to drop idgen's views, is refused, and stops halfway.
  tablesFilter: ["!idgen_*"],
};
