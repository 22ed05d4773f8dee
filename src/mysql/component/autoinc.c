/*
 * autoinc.c
 *		Hooks MySQL's storage engines, and reads a table's note as it is opened.
 *
 * The note is in the table's SECONDARY_ENGINE_ATTRIBUTE.  The dictionary exports
 * no accessor for that, but does export a function that describes a table in text.
 */
#include "mysql/autoinc.h"

#include <stdio.h>
#include <string.h>

#include "mysql/component/abi.h"

/* libstdc++'s std::string.  A short one is kept in `inside`. */
typedef struct String
{
	char *text;
	size_t length;
	char inside[16];
} String;

typedef int (*Open)(IdgenHandler *handler, const char *path, int mode, unsigned flags,
					const void *definition);

static void (*describe_table)(const void *definition, String *description);
static void (*release)(void *memory);
static void *(*find_field)(void *table, const char *name);
static int (*is_replica_thread)(const Thd *thd);
static size_t (*decode_name)(const char *file, char *name, size_t size, bool quietly,
							 bool *has_errors);
static int (*command_of)(const Thd *thd);

static Thd *
current_thd(void)
{
	Thd *thd = NULL;

	idgen_services.mysql_current_thread_reader->get(&thd);
	return thd;
}

static bool
is_applying(void)
{
	return is_replica_thread(current_thd()) != 0;
}

static int
command(void)
{
	Thd *thd = current_thd();

	return thd == NULL ? -1 : command_of(thd);
}

static bool
logs_statements(void)
{
	return idgen_server_binlog_format() == IDGEN_BINLOG_STATEMENT;
}

static void
read_name(const char *directory, char *name, size_t size)
{
	decode_name(directory, name, size, true, NULL);
}

/* The text after the first `label` from `start` on, or else the end. */
static const char *
after(const char *start, const char *end, const char *label)
{
	const char *found = memmem(start, (size_t) (end - start), label, strlen(label));

	return found == NULL ? end : found + strlen(label);
}

/* Outside of strict mode, MySQL would store the column's largest value for any key above it. */
static int64_t
largest_of(const char *type)
{
	static const char *const names[] = {"tinyint", "smallint", "mediumint", "int"};
	const char *end = strchrnul(type, ';');

	for (int i = 0; i < 4; i++)
		if (strncmp(type, names[i], strlen(names[i])) == 0)
			return (INT64_C(1) << (8 * i + 7 + (after(type, end + 1, "unsigned") <= end))) - 1;
	return INT64_MAX;
}

/* False unless the table has both a note and an AUTO_INCREMENT column, and is not temporary. */
static bool
read_description(const char *text, const char *end, IdgenAdopted *adopted)
{
	static const char name_end[] = "; m_ordinal_position: ";
	const char *options = after(text, end, "; m_last_checked_for_upgrade_version_id: ");
	const char *attribute = after(options, end, "; m_secondary_engine_attribute: ");
	const char *counting = after(text, options, "; m_is_auto_increment: 1; ");
	const char *name = text;

	if (counting == options || *after(attribute, end, "; m_is_temporary: ") == '1' ||
		!idgen_adopted_parse(
			attribute, (size_t) (after(attribute, end, "; m_row_format: ") - attribute), adopted))
		return false;
	for (const char *next; (next = after(name, counting, "}; m_name: ")) < counting;)
		name = next;
	snprintf(adopted->column, sizeof(adopted->column), "%.*s",
			 (int) (after(name, counting, name_end) - strlen(name_end) - name), name);
	adopted->largest = largest_of(after(counting, end, "; m_column_type_utf8: "));
	return true;
}

static bool
is_adopted(const void *definition, IdgenAdopted *adopted)
{
	/* In the C++ ABI, this word leads from a base class to the whole object. */
	ptrdiff_t to_whole = (*(const ptrdiff_t *const *) definition)[-2];
	String description = {.text = description.inside};
	bool found;

	describe_table((const char *) definition + to_whole, &description);
	found = read_description(description.text, description.text + description.length, adopted);
	if (description.text != description.inside)
		release(description.text);
	return found;
}

static int
open_table(IdgenHandler *handler, const char *path, int mode, unsigned flags,
		   const void *definition)
{
	int status =
		((Open) idgen_autoinc_engine_open(handler))(handler, path, mode, flags, definition);
	IdgenAdopted adopted = {0};

	/* A handler without a definition is a clone, which only reads. */
	if (status != 0 || definition == NULL || (flags & IDGEN_OPEN_TEMPORARY) ||
		!is_adopted(definition, &adopted))
		return status;
	return idgen_autoinc_opened(handler, path, &adopted);
}

static bool
prepare(void)
{
	return idgen_autoinc_find(
			   &describe_table,
			   "_ZNK2dd10Table_impl11debug_printERNSt7__cxx1112basic_stringIcSt11char_traitsIcE"
			   "19Stateless_allocatorIcNS_17String_type_allocE15My_free_functorEEE") &&
		   idgen_autoinc_find(&release, "_Z7my_freePv") &&
		   idgen_autoinc_find(&find_field, "_Z23find_field_in_table_sefP5TABLEPKc") &&
		   idgen_autoinc_find(&is_replica_thread, "_Z16thd_slave_threadPK3THD") &&
		   idgen_autoinc_find(&decode_name, "_Z21filename_to_tablenamePKcPcmbPb") &&
		   idgen_autoinc_find(&command_of, "thd_sql_command") &&
		   idgen_autoinc_prepare(&(IdgenAutoincServer){
			   .engine_class = "_ZTV11ha_innobase",
			   .open = "_ZN11ha_innobase4openEPKcijPKN2dd5TableE",
			   .close = "_ZN11ha_innobase5closeEv",
			   .reset = "_ZN11ha_innobase5resetEv",
			   .table_flags = "_ZNK11ha_innobase11table_flagsEv",
			   .get_auto_increment = "_ZN11ha_innobase18get_auto_incrementEyyyPyS0_",
			   .write_row = "_ZN11ha_innobase9write_rowEPh",
			   .val_int = "_ZNK14Field_longlong7val_intEv",
			   .open_table = (IdgenMethod) open_table,
			   .find_field = find_field,
			   .is_applying = is_applying,
			   .command = command,
			   .logs_statements = logs_statements,
			   .read_name = read_name});
}

void
idgen_autoinc_start(void)
{
	static const char *const classes[] = {"_ZTV11ha_innobase", "_ZTV11ha_innopart",
										  "_ZTV9ha_myisam", "_ZTV7ha_heap", "_ZTV10ha_archive"};
	static bool has_run;

	if (!has_run && idgen_server_problem() == NULL && prepare())
		for (size_t i = 0; i < sizeof(classes) / sizeof(classes[0]); i++)
			idgen_autoinc_hook_exported(classes[i]);
	has_run = true;
	idgen_autoinc_insist();
}

bool
idgen_autoinc_read_notes(const char *database, const char *table, char *notes, size_t room,
						 IdgenError *error)
{
	return idgen_fail(error, IDGEN_ER_REFUSED,
					  "on MySQL a table's note is in information_schema.tables_extensions");
}
