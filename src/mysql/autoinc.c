/*
 * autoinc.c
 *		Stands between an adopted table and its storage engine, to answer for AUTO_INCREMENT.
 *
 * A server asks an open table's handler for a run of values, and does the rest
 * itself: it fills the rows, and sets LAST_INSERT_ID() and the key that drivers
 * read.  No plugin interface can give that answer, so idgen replaces one virtual
 * method of each storage engine, `open`.  A handler that opens an adopted table
 * gets a private copy of its class's methods, in which five are ours.  Any other
 * handler keeps its class's, and runs no code of idgen again.
 *
 * A method's place is found by comparing an exported table of methods with an
 * exported function.  The only layout relied on is IdgenHandler.  No key is
 * issued until an insert into idgen.proof has shown that all of this works.
 */
#include "mysql/autoinc.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mysql/functions.h"

/* A server that has opened an adopted table keeps this file in its data directory. */
#define ADOPTED_FILE "idgen.adopted"

/* These numbers are the same in both servers. */
#define HA_BINLOG_STMT_CAPABLE (UINT64_C(1) << 35)
#define HA_ERR_OUT_OF_MEM 128
#define HA_ERR_AUTOINC_READ_FAILED 166
#define SQLCOM_CREATE_TABLE 1
#define SQLCOM_ALTER_TABLE 3
#define NO_VALUE UINT64_MAX

/* Two words of type information precede a class's methods. */
#define PREFIX 2

/* How many words of a class are copied.  Its size is not always exported; the largest has 260. */
#define MAX_METHODS 512

#define MAX_ENGINES 8

typedef int (*Close)(IdgenHandler *handler);
typedef int (*Reset)(IdgenHandler *handler);
typedef uint64_t (*TableFlags)(IdgenHandler *handler);
typedef void (*GetAutoIncrement)(IdgenHandler *handler, uint64_t offset, uint64_t increment,
								 uint64_t desired, uint64_t *first, uint64_t *reserved);
typedef int (*WriteRow)(IdgenHandler *handler, const void *row);
typedef int64_t (*ValInt)(void *field);

/* One handler of an adopted table.  One thread uses it at a time. */
typedef struct Served
{
	IdgenAdopted adopted;
	const IdgenMethod *engine; /* the methods that the handler had */
	void *field;               /* the AUTO_INCREMENT column; NULL until the first row */
	bool demands_rows;         /* the server was last told not to log this table's statements */
	bool is_writing;           /* write_row is running */
	bool draws_early;          /* the server has asked for keys before it called write_row */

	/* The statement's latest run of keys, and where the server stood before it; 0 until then. */
	int64_t gap_start;
	int64_t run_first;
	int64_t run_last;

	IdgenMethod prefix[PREFIX];
	IdgenMethod methods[MAX_METHODS];
} Served;

static IdgenAutoincServer server;
static IdgenError problem;

/* Moves the statement's next key above this one, if it has drawn and is not there yet. */
static void (*pass_key)(IdgenHandler *handler, uint64_t key);

static struct
{
	size_t open, close, reset, table_flags, get_auto_increment, write_row, val_int;
} slots;

static struct
{
	const IdgenMethod *methods;
	IdgenMethod open;
} engines[MAX_ENGINES];

bool
idgen_autoinc_problem(IdgenError *error)
{
	*error = idgen_server_problem() != NULL ? *idgen_server_problem() : problem;
	return error->code != 0;
}

bool
idgen_autoinc_is_applying(void)
{
	return server.is_applying != NULL && server.is_applying();
}

static bool
lacks(const char *what)
{
	return idgen_fail(&problem, IDGEN_ER_REFUSED,
					  "this server lacks %s, so idgen cannot answer for AUTO_INCREMENT; install a"
					  " release of idgen that supports it",
					  what);
}

bool
idgen_autoinc_find(void *pointer, const char *symbol)
{
	void *address = dlsym(RTLD_DEFAULT, symbol);

	memcpy(pointer, &address, sizeof(address));
	return address != NULL || lacks(symbol);
}

/*
 * The words of an exported table of methods, up to MAX_METHODS.  Only glibc tells a
 * symbol's size, but every dladdr tells whether an address lies within the symbol.
 */
static size_t
count_words(const IdgenMethod *words)
{
	size_t low = 0;
	size_t high = MAX_METHODS;

	while (low < high)
	{
		size_t middle = (low + high) / 2;
		Dl_info info;

		if (dladdr(words + middle, &info) != 0 && info.dli_saddr == words)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The place of a function among the methods of a class.  It must be there exactly once. */
static bool
find_slot(const char *class_symbol, const char *method_symbol, size_t *slot)
{
	const IdgenMethod *words;
	IdgenMethod method;
	size_t count;
	int found = 0;

	if (!idgen_autoinc_find(&words, class_symbol) || !idgen_autoinc_find(&method, method_symbol))
		return false;
	count = count_words(words);
	if (count > MAX_METHODS / 2)
		return lacks(class_symbol);
	for (size_t i = PREFIX; i < count; i++)
		if (words[i] == method)
		{
			*slot = i - PREFIX;
			found++;
		}
	return found == 1 || lacks(method_symbol);
}

bool
idgen_autoinc_prepare(const IdgenAutoincServer *given)
{
	const char *class = given->engine_class;

	server = *given;
	return idgen_autoinc_find(&pass_key,
							  "_ZN7handler42adjust_next_insert_id_after_explicit_valueEy") &&
		   find_slot(class, server.open, &slots.open) &&
		   find_slot(class, server.reset, &slots.reset) &&
		   find_slot(class, server.close, &slots.close) &&
		   find_slot(class, server.table_flags, &slots.table_flags) &&
		   find_slot(class, server.get_auto_increment, &slots.get_auto_increment) &&
		   find_slot(class, server.write_row, &slots.write_row) &&
		   find_slot("_ZTV14Field_longlong", server.val_int, &slots.val_int);
}

typedef struct Page
{
	uintptr_t start;
	uintptr_t size;
	int protection;
} Page;

/* A callback of dl_iterate_phdr: works out how the loader has protected the page. */
static int
find_protection(struct dl_phdr_info *object, size_t size, void *argument)
{
	Page *page = argument;
	bool is_sealed = false;

	for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
		 part++)
	{
		uintptr_t start = object->dlpi_addr + part->p_vaddr;
		uintptr_t end = start + part->p_memsz;

		if (start >= page->start + page->size || end <= page->start)
			continue;
		if (part->p_type == PT_LOAD)
			page->protection = PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
							   (part->p_flags & PF_X ? PROT_EXEC : 0);
		is_sealed |= part->p_type == PT_GNU_RELRO && end >= page->start + page->size;
	}
	if (is_sealed)
		page->protection = PROT_READ;
	return page->protection;
}

/* Other threads may be calling the method meanwhile. */
static bool
replace_method(const IdgenMethod *place, IdgenMethod method)
{
	uintptr_t size = (uintptr_t) sysconf(_SC_PAGESIZE);
	char *start = (char *) place - (uintptr_t) place % size;
	Page page = {(uintptr_t) start, size, 0};

	if (dl_iterate_phdr(find_protection, &page) == 0 ||
		mprotect(start, size, page.protection | PROT_WRITE) != 0)
		return idgen_fail(&problem, IDGEN_ER_REFUSED,
						  "idgen cannot answer for AUTO_INCREMENT, since mprotect failed: %s; let"
						  " the server's security policy allow it",
						  strerror(errno));
	__atomic_store_n((IdgenMethod *) place, method, __ATOMIC_SEQ_CST);
	mprotect(start, size, page.protection);
	return true;
}

bool
idgen_autoinc_hook(const IdgenMethod *methods)
{
	size_t i = 0;

	if (methods[slots.open] == server.open_table)
		return true;
	while (i < MAX_ENGINES - 1 && engines[i].methods != NULL)
		i++;
	assert(engines[i].methods == NULL);
	engines[i].open = methods[slots.open];
	engines[i].methods = methods;
	return replace_method(&methods[slots.open], server.open_table);
}

bool
idgen_autoinc_hook_exported(const char *symbol)
{
	const IdgenMethod *words = dlsym(RTLD_DEFAULT, symbol);

	return words == NULL || idgen_autoinc_hook(words + PREFIX);
}

/*
 * Without the hooks nothing could refuse an insert into an adopted table, and the
 * server's own counter would issue keys that other servers have.  Stopping is safe
 * here: no client has connected yet.
 */
void
idgen_autoinc_insist(void)
{
	const bool *has_started = dlsym(RTLD_DEFAULT, "mysqld_server_started");
	IdgenError cause;

	if (!idgen_autoinc_problem(&cause) || (has_started != NULL && *has_started) ||
		access(ADOPTED_FILE, F_OK) != 0)
		return;
	fprintf(stderr,
			"[ERROR] idgen: %s. The server stops, since its own counters would take over the"
			" adopted tables. If there are none left, or no client will insert into them, delete"
			" the file " ADOPTED_FILE " in the data directory.\n",
			cause.message);
	_exit(EXIT_FAILURE);
}

IdgenMethod
idgen_autoinc_engine_open(const IdgenHandler *handler)
{
	size_t i = 0;

	while (i < MAX_ENGINES - 1 && engines[i].methods != handler->methods)
		i++;
	assert(engines[i].methods == handler->methods);
	return engines[i].open;
}

static inline Served *
served_by(const IdgenHandler *handler)
{
	return (Served *) ((char *) handler->methods - offsetof(Served, methods));
}

static int
close_table(IdgenHandler *handler)
{
	Served *served = served_by(handler);

	handler->methods = served->engine;
	free(served);
	return ((Close) handler->methods[slots.close])(handler);
}

/* The server calls this when a statement is done with the table. */
static int
reset(IdgenHandler *handler)
{
	Served *served = served_by(handler);

	served->gap_start = served->run_first = served->run_last = 0;
	return ((Reset) served->engine[slots.reset])(handler);
}

/*
 * A replica that ran the statement again would count on from its first key, where
 * we may not have.  So under MIXED the table asks for rows, as InnoDB itself does
 * under READ COMMITTED.  Under STATEMENT that would refuse every write, and only
 * those that need a key must be refused.
 */
static uint64_t
table_flags(IdgenHandler *handler)
{
	Served *served = served_by(handler);
	uint64_t flags = ((TableFlags) served->engine[slots.table_flags])(handler);

	served->demands_rows = server.command() >= 0 && !server.logs_statements();
	return served->demands_rows ? flags & ~HA_BINLOG_STMT_CAPABLE : flags;
}

/* Fails if a replica would run the statement again, instead of being sent its rows. */
static bool
check_statement(const Served *served, IdgenError *error)
{
	IdgenBinlogFormat format = idgen_server_binlog_format();
	int command = server.command();

	if (command == SQLCOM_CREATE_TABLE || command == SQLCOM_ALTER_TABLE)
		return idgen_fail(error, IDGEN_ER_REFUSED,
						  "CREATE TABLE and ALTER TABLE cannot draw keys for an adopted table; make"
						  " it empty, and fill it with INSERT ... SELECT");
	if (format == IDGEN_BINLOG_ROW || (format == IDGEN_BINLOG_MIXED && served->demands_rows) ||
		(format == IDGEN_BINLOG_NONE && !idgen_server_wants_binlog()))
		return true;
	return idgen_fail(error, IDGEN_ER_REFUSED,
					  "with binlog_format = STATEMENT a replica would draw other IDs;"
					  " set it to ROW or MIXED");
}

/*
 * The engine is asked first, for one value.  That takes the locks that it always
 * takes, and tells how high the table's keys go, however they got there.
 */
static void
get_auto_increment(IdgenHandler *handler, uint64_t offset, uint64_t increment, uint64_t desired,
				   uint64_t *first, uint64_t *reserved)
{
	Served *served = served_by(handler);
	uint64_t cursor = *first;
	IdgenError error;

	/* The server passes 0 in its first request, and asks for several only if it knows the rows. */
	IdgenKeys keys = {.offset = (int64_t) offset,
					  .stride = (int64_t) increment,
					  .count = desired > INT32_MAX ? INT32_MAX : idgen_max((int64_t) desired, 1),
					  .is_whole = cursor == 0};

	((GetAutoIncrement) served->engine[slots.get_auto_increment])(handler, offset, increment, 1,
																  first, reserved);
	if (*first == NO_VALUE)
		return;
	keys.highest = *first > INT64_MAX ? INT64_MAX : (int64_t) *first - 1;
	if (check_statement(served, &error) && idgen_adopted_draw(&served->adopted, &keys, &error))
	{
		*first = (uint64_t) keys.first;
		*reserved = (uint64_t) keys.count;
		served->draws_early |= !served->is_writing;
		served->gap_start =
			cursor == 0 || cursor > (uint64_t) keys.first ? keys.first : (int64_t) cursor;
		served->run_first = keys.first;
		served->run_last = keys.first + (keys.count - 1) * keys.stride;
		return;
	}
	idgen_add(&idgen_failed_draws, 1);
	idgen_server_raise(&error);
	*first = NO_VALUE;
}

static inline int64_t
key_of_row(IdgenHandler *handler, Served *served)
{
	if (served->field == NULL)
		served->field = server.find_field(handler->table, served->adopted.column);
	return served->field == NULL
			   ? 0
			   : ((ValInt) (*(IdgenMethod **) served->field)[slots.val_int])(served->field);
}

/* Fails the statement, which undoes its rows. */
static int
refuse_row(const IdgenError *error)
{
	idgen_add(&idgen_failed_draws, 1);
	idgen_server_raise(error);
	return HA_ERR_AUTOINC_READ_FAILED;
}

static int
refuse_key(int64_t key)
{
	IdgenError error;

	idgen_fail(&error, IDGEN_ER_FAILED,
			   "the server counted to key %" PRId64 ", which idgen did not give it; insert these"
			   " rows with INSERT ... VALUES",
			   key);
	return refuse_row(&error);
}

/*
 * After a duplicate, the server puts its cursor back to where it stood before that row.
 * If the row began a run, that is the end of the run before, and the server would count
 * through the gap between the two.  So the cursor is moved up to the run before each row,
 * and each key that the server has filled in is checked.  The tag is told of any other.
 */
static int
write_row(IdgenHandler *handler, const void *row)
{
	Served *served = served_by(handler);
	int64_t given = key_of_row(handler, served);
	IdgenError error;
	int64_t key;
	int status;

	/* MariaDB fills in the key early for a unique hash or period that includes it. */
	if (served->draws_early && given >= served->gap_start && given < served->run_first)
		return refuse_key(given);
	if (served->run_first > 0)
		pass_key(handler, (uint64_t) served->run_first - 1);
	served->is_writing = true;
	status = ((WriteRow) served->engine[slots.write_row])(handler, row);
	served->is_writing = false;
	if (status != 0)
		return status;
	key = given != 0 ? given : key_of_row(handler, served);
	if (key <= 0)
		return 0;

	if (given == 0 && served->run_first > 0 && (key < served->run_first || key > served->run_last))
		return refuse_key(key);
	if ((idgen_load(&idgen_adopted_proven) && idgen_adopted_has_passed(&served->adopted, key)) ||
		server.is_applying())
		return 0;

	/* A server that was compiled to bypass get_auto_increment fails the proof. */
	if (given == 0 && served->adopted.kind != IDGEN_ADOPTED_PROOF && !idgen_adopted_prove(&error))
		return refuse_row(&error);
	idgen_adopted_pass(&served->adopted, key);
	return 0;
}

/* A table's path is "./database/table". */
static void
read_database(const char *path, char name[IDGEN_NAME_SIZE])
{
	char directory[IDGEN_NAME_SIZE];
	const char *end = strrchr(path, '/');
	const char *start = end == NULL ? NULL : memrchr(path, '/', (size_t) (end - path));

	if (start == NULL)
		return;
	snprintf(directory, sizeof(directory), "%.*s", (int) (end - start - 1), start + 1);
	server.read_name(directory, name, IDGEN_NAME_SIZE - 1);
}

static void
keep_adopted_file(void)
{
	static IdgenAtomic is_kept;
	int file = idgen_load(&is_kept) ? -1 : open(ADOPTED_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0640);

	if (file >= 0 && close(file) == 0)
		idgen_store(&is_kept, true);
}

int
idgen_autoinc_opened(IdgenHandler *handler, const char *path, const IdgenAdopted *adopted)
{
	Served *served = calloc(1, sizeof(Served));

	if (served == NULL)
	{
		((Close) handler->methods[slots.close])(handler);
		return HA_ERR_OUT_OF_MEM;
	}
	if (adopted->kind != IDGEN_ADOPTED_PROOF)
		keep_adopted_file();
	served->adopted = *adopted;
	read_database(path, served->adopted.database);
	served->engine = handler->methods;
	memcpy(served->prefix, handler->methods - PREFIX, sizeof(served->prefix));
	memcpy(served->methods, handler->methods, sizeof(served->methods));
	served->methods[slots.open] = idgen_autoinc_engine_open(handler);
	served->methods[slots.close] = (IdgenMethod) close_table;
	served->methods[slots.reset] = (IdgenMethod) reset;
	served->methods[slots.table_flags] = (IdgenMethod) table_flags;
	served->methods[slots.get_auto_increment] = (IdgenMethod) get_auto_increment;
	served->methods[slots.write_row] = (IdgenMethod) write_row;
	handler->methods = served->methods;
	return 0;
}
