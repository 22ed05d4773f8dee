/*
 * autoinc.c
 *		Hooks MariaDB's storage engines, and reads a table's note as it is opened.
 *
 * The note is read from the table's .frm file, whose format is frozen.  No part of
 * a definition lasts through every ALTER TABLE, so adopt_sql writes it twice.
 */
#include "mysql/mariadb/mariadb.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include "mysql/autoinc.h"

/* The parts of a .frm file that lead to the columns. */
#define FRM_HEADER_SIZE 64
#define FRM_FORM_SIZE 288
#define FRM_COLUMN_SIZE 17
#define FRM_NEXT_NUMBER 15
#define FRM_NAME_SEPARATOR '\377'

/* The numbers under which .frm files name the engines. */
#define ENGINE_MEMORY 6
#define ENGINE_MYISAM 9
#define ENGINE_INNODB 12
#define ENGINE_ARCHIVE 16
#define ENGINE_PARTITIONS 20

typedef int (*Open)(IdgenHandler *handler, const char *path, int mode, unsigned flags);

static void *(*find_engine)(MYSQL_THD thd, int number);
static IdgenHandler *(*new_handler)(void *share, MEM_ROOT *memory, void *engine);
static void (*begin_memory)(PSI_memory_key key, MEM_ROOT *memory, size_t block, size_t first,
							myf flags);
static void (*end_memory)(MEM_ROOT *memory, myf flags);
static void *(*find_field_by_text)(void *table, const char *name);
static void *(*find_field_by_string)(void *table, const MYSQL_CONST_LEX_STRING *name); /* 11.5 on */
static unsigned (*build_path)(char *path, size_t size, const char *database, const char *table,
							  const char *extension, unsigned flags);
static unsigned (*decode_name)(const char *file, char *name, size_t size, bool quietly);
static bool (*may_log_rows)(const MYSQL_THD thd);
static my_bool (*is_galera_applier)(const MYSQL_THD thd); /* NULL in a build without Galera */
static const my_bool *plugins_are_initialized;
static void *server_id_variable;
static bool is_prepared;

static void *
find_field(void *table, const char *name)
{
	return find_field_by_text != NULL
			   ? find_field_by_text(table, name)
			   : find_field_by_string(table, &(MYSQL_CONST_LEX_STRING){name, strlen(name)});
}

static unsigned long
server_id(MYSQL_THD thd, enum enum_var_type scope)
{
	return *(const unsigned long *) idgen_mariadb.variable_value(server_id_variable, thd, scope,
																 &(MYSQL_CONST_LEX_STRING){0});
}

/* A session that applies a binary log takes on the server_id of each event's origin. */
static bool
is_applying(void)
{
	MYSQL_THD thd = idgen_mariadb.current_thd();

	return (server_id_variable != NULL &&
			server_id(thd, SHOW_OPT_SESSION) != server_id(thd, SHOW_OPT_GLOBAL)) ||
		   (is_galera_applier != NULL && is_galera_applier(thd));
}

static int
command(void)
{
	MYSQL_THD thd = idgen_mariadb.current_thd();

	return thd == NULL ? -1 : idgen_mariadb.command(thd);
}

/* The format reads STATEMENT during LOCK TABLES, and a table is not asked again under that lock. */
static bool
logs_statements(void)
{
	return idgen_server_binlog_format() == IDGEN_BINLOG_STATEMENT &&
		   may_log_rows(idgen_mariadb.current_thd());
}

static void
read_name(const char *directory, char *name, size_t size)
{
	decode_name(directory, name, size, true);
}

/* Returns 0 or errno.  A partition or a temporary table has no file, and gets a size of 0. */
static int
read_definition(const char *table_path, unsigned char **bytes, size_t *size)
{
	char path[FN_REFLEN + 8];
	struct stat status;
	int file;
	int code = 0;

	*bytes = NULL;
	*size = 0;
	snprintf(path, sizeof(path), "%s.frm", table_path);
	file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return errno == ENOENT || errno == ENAMETOOLONG ? 0 : errno;
	errno = EIO;
	if (fstat(file, &status) == 0 && (*bytes = malloc((size_t) status.st_size + 1)) != NULL &&
		read(file, *bytes, (size_t) status.st_size) == status.st_size)
		*size = (size_t) status.st_size;
	else
		code = errno;
	close(file);
	return code;
}

/* Finds the name of the AUTO_INCREMENT column, if there is one.  The server has read this file. */
static bool
find_column(const unsigned char *frm, char name[IDGEN_NAME_SIZE])
{
	const unsigned char *form = frm + uint4korr(frm + FRM_HEADER_SIZE + uint2korr(frm + 4));
	const unsigned char *columns = form + FRM_FORM_SIZE + uint2korr(form + 260);
	size_t count = uint2korr(form + 258);
	const char *next = (const char *) columns + count * FRM_COLUMN_SIZE + 1;

	for (size_t i = 0; i < count; i++)
	{
		const char *end = strchrnul(next, FRM_NAME_SEPARATOR);

		if (columns[i * FRM_COLUMN_SIZE + 10] == FRM_NEXT_NUMBER)
			return snprintf(name, IDGEN_NAME_SIZE, "%.*s", (int) (end - next), next) > 0;
		next = end + 1;
	}
	return false;
}

/* A class's two destructors are neighbours among its first methods.  Without them, a little memory
 * is lost. */
static void
destroy_handler(IdgenHandler *handler)
{
	void *const *aria = (void *const *) dlsym(RTLD_DEFAULT, "_ZTV8ha_maria") + 2;
	void *destructor = dlsym(RTLD_DEFAULT, "_ZN8ha_mariaD1Ev");
	void *deleter = dlsym(RTLD_DEFAULT, "_ZN8ha_mariaD0Ev");
	int slot = 0;
	int found = 0;

	for (int i = 0; i < 16; i++)
		if (destructor != NULL && aria[i] == destructor && aria[i + 1] == deleter)
		{
			slot = i;
			found++;
		}
	if (found == 1)
		((void (*)(IdgenHandler *)) handler->methods[slot])(handler);
}

/* The classes of most engines are not exported, so the engine is asked for a handler. */
static void
hook_engine(int number)
{
	void *engine = find_engine(NULL, number);
	IdgenHandler *handler;
	MEM_ROOT memory;

	if (engine == NULL)
		return;
	begin_memory(PSI_NOT_INSTRUMENTED, &memory, 16384, 0, 0);
	handler = new_handler(NULL, &memory, engine);
	if (handler != NULL)
	{
		idgen_autoinc_hook(handler->methods);
		destroy_handler(handler);
	}
	end_memory(&memory, 0);
}

static void
hook_engines(void)
{
	server_id_variable = idgen_mariadb.find_variable("server_id", strlen("server_id"));
	hook_engine(ENGINE_MEMORY);
	hook_engine(ENGINE_MYISAM);
	hook_engine(ENGINE_INNODB);
	hook_engine(ENGINE_ARCHIVE);
	hook_engine(ENGINE_PARTITIONS);
	idgen_autoinc_insist();
}

/* InnoDB makes a handler only in a thread that has a session. */
static void
hook_engines_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (is_prepared && *plugins_are_initialized && idgen_mariadb.current_thd() != NULL)
		pthread_once(&once, hook_engines);
}

/* An old installation keeps the server's own tables in MyISAM, and may open none of Aria's. */
void
idgen_autoinc_start(void)
{
	if (is_prepared && !*plugins_are_initialized)
		hook_engine(ENGINE_MYISAM);
	hook_engines_once();
}

static int
open_table(IdgenHandler *handler, const char *path, int mode, unsigned flags)
{
	IdgenAdopted adopted = {.largest = INT64_MAX}; /* the server refuses a key that does not fit */
	unsigned char *frm = NULL;
	size_t size = 0;
	int status = flags & IDGEN_OPEN_TEMPORARY ? 0 : read_definition(path, &frm, &size);

	hook_engines_once();
	if (status == 0)
		status = ((Open) idgen_autoinc_engine_open(handler))(handler, path, mode, flags);
	if (status == 0 && size > 0 && idgen_adopted_parse((const char *) frm, size, &adopted) &&
		find_column(frm, adopted.column))
		status = idgen_autoinc_opened(handler, path, &adopted);
	free(frm);
	return status;
}

static bool
prepare(void)
{
	*(void **) &is_galera_applier = dlsym(RTLD_DEFAULT, "wsrep_thd_is_applying");
	*(void **) &find_field_by_string =
		dlsym(RTLD_DEFAULT, "_Z23find_field_in_table_sefP5TABLERK16Lex_ident_column");
	return (find_field_by_string != NULL ||
			idgen_autoinc_find(&find_field_by_text, "_Z23find_field_in_table_sefP5TABLEPKc")) &&
		   idgen_autoinc_find(&find_engine, "_Z25ha_resolve_by_legacy_typeP3THD14legacy_db_type") &&
		   idgen_autoinc_find(&new_handler,
							  "_Z15get_new_handlerP11TABLE_SHAREP11st_mem_rootP10handlerton") &&
		   idgen_autoinc_find(&begin_memory, "init_alloc_root") &&
		   idgen_autoinc_find(&decode_name, "_Z21filename_to_tablenamePKcPcmb") &&
		   idgen_autoinc_find(&may_log_rows, "thd_sqlcom_can_generate_row_events") &&
		   idgen_autoinc_find(&end_memory, "free_root") &&
		   idgen_autoinc_find(&plugins_are_initialized, "plugins_are_initialized") &&
		   idgen_autoinc_prepare(&(IdgenAutoincServer){
			   .engine_class = "_ZTV8ha_maria",
			   .open = "_ZN8ha_maria4openEPKcij",
			   .close = "_ZN8ha_maria5closeEv",
			   .reset = "_ZN8ha_maria5resetEv",
			   .table_flags = "_ZNK8ha_maria11table_flagsEv",
			   .get_auto_increment = "_ZN8ha_maria18get_auto_incrementEyyyPyS0_",
			   .write_row = "_ZN8ha_maria9write_rowEPKh",
			   .val_int = "_ZN14Field_longlong7val_intEv",
			   .open_table = (IdgenMethod) open_table,
			   .find_field = find_field,
			   .is_applying = is_applying,
			   .command = command,
			   .logs_statements = logs_statements,
			   .read_name = read_name});
}

/*
 * The plugin may start before InnoDB does, be disabled, or fail to start.
 * So Aria is hooked as soon as the library is loaded.  The server's own
 * tables are Aria's, and the first that it opens after the plugins hooks the rest.
 */
void
idgen_mariadb_hook_aria(void)
{
	idgen_autoinc_find(&build_path, "_Z20build_table_filenamePcmPKcS1_S1_j");
	is_prepared = build_path != NULL && idgen_server_problem() == NULL && prepare() &&
				  idgen_autoinc_hook_exported("_ZTV8ha_maria");
	idgen_autoinc_insist();
}

/* Copies each note of a definition, one after the other. */
static size_t
copy_notes(const char *frm, size_t size, char *notes, size_t room)
{
	size_t length = 0;
	const char *end = frm;

	for (const char *start; (start = memmem(end, size - (size_t) (end - frm), IDGEN_NOTE_START,
											strlen(IDGEN_NOTE_START))) != NULL;)
	{
		end = memchr(start, ']', size - (size_t) (start - frm));
		if (end == NULL || (size_t) (end - start) >= room - length)
			break;
		memcpy(notes + length, start, (size_t) (end - start) + 1);
		length += (size_t) (end - start) + 1;
	}
	return length;
}

/* The information schema does not show CONNECTION, which holds one of a table's notes. */
bool
idgen_autoinc_read_notes(const char *database, const char *table, char *notes, size_t room,
						 IdgenError *error)
{
	char path[FN_REFLEN + 1];
	unsigned char *frm = NULL;
	size_t size = 0;
	int code;

	if (build_path == NULL)
		return !idgen_autoinc_problem(error);
	build_path(path, FN_REFLEN, database, table, "", 0);
	code = read_definition(path, &frm, &size);
	if (size > 0)
		notes[copy_notes((const char *) frm, size, notes, room - 1)] = '\0';
	free(frm);
	return code == 0 || idgen_fail(error, IDGEN_ER_FAILED, "could not read %.300s.frm: %s", path,
								   strerror(code));
}
