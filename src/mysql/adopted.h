/*
 * adopted.h
 *		The keys of an adopted AUTO_INCREMENT column.
 *
 * A table is adopted if its definition holds a note, which every copy of the table keeps:
 *
 *		[served by idgen: snowflake]
 *		[served by idgen: segment order]
 *
 * A tag with other characters than A-Z a-z 0-9 _ . : - is written as % and its bytes in
 * hexadecimal.  Anybody can write or copy a note, so the table's database must also be
 * listed with the tag in idgen.adoption, or the account that inserts may draw itself.
 */
#ifndef IDGEN_MYSQL_ADOPTED_H
#define IDGEN_MYSQL_ADOPTED_H

#include "core/snowflake.h"
#include "mysql/tags.h"

#define IDGEN_NOTE_START "[served by idgen: "

typedef enum IdgenAdoptedKind
{
	IDGEN_ADOPTED_SEGMENT,
	IDGEN_ADOPTED_SNOWFLAKE,
	IDGEN_ADOPTED_PROOF /* the table idgen.proof */
} IdgenAdoptedKind;

/* One open instance of an adopted table.  Zero it, and fill in the first group. */
typedef struct IdgenAdopted
{
	IdgenAdoptedKind kind;
	char tag_name[IDGEN_NAME_SIZE];
	char database[IDGEN_NAME_SIZE];
	char column[IDGEN_NAME_SIZE];
	int64_t largest; /* the column holds no greater key */

	IdgenTag *tag;    /* NULL until it has been found */
	bool is_listed;   /* in idgen.adoption */
	int64_t asked_us; /* when that was read, or 0 */
	int64_t retry_us; /* until then, a key that is given by hand does not try to raise the tag */
	IdgenSnowflakeSession snowflakes;
} IdgenAdopted;

/* The server's request for the keys first, first + stride, ... */
typedef struct IdgenKeys
{
	int64_t stride;  /* auto_increment_increment */
	int64_t offset;  /* auto_increment_offset: if the stride exceeds 1, the keys' remainder */
	int64_t highest; /* no key of the table is above this */
	bool is_whole;   /* drivers will work the keys out from the first, so fewer will not do */
	int64_t count;   /* how many are wanted, and then how many there are */
	int64_t first;
} IdgenKeys;

/* Fills in the kind and the tag from the first note in a text, if there is one. */
extern bool idgen_adopted_parse(const char *text, size_t length, IdgenAdopted *adopted);

extern bool idgen_adopted_draw(IdgenAdopted *adopted, IdgenKeys *keys, IdgenError *error);

/* Is a key that has been stored no news to the generator? */
static inline bool
idgen_adopted_has_passed(const IdgenAdopted *adopted, int64_t key)
{
	return adopted->tag != NULL ? key <= idgen_load(&adopted->tag->state.segment.word.last)
								: adopted->kind == IDGEN_ADOPTED_SNOWFLAKE;
}

/* Raises the tag above a key that has been stored.  If it cannot, the table's next draw does. */
extern void idgen_adopted_pass(IdgenAdopted *adopted, int64_t key);

/* Has an insert into idgen.proof got its key from idgen since the library was loaded? */
extern IdgenAtomic idgen_adopted_proven;

/* Makes that insert, unless it has been made. */
extern bool idgen_adopted_prove(IdgenError *error);

/* In autoinc.c: true, with the reason, if the storage engines could not be hooked. */
extern bool idgen_autoinc_problem(IdgenError *error);

/* In autoinc.c: is this thread applying another server's changes? */
extern bool idgen_autoinc_is_applying(void);

/* In each server's autoinc.c: appends a table's notes to an empty text. */
extern bool idgen_autoinc_read_notes(const char *database, const char *table, char *notes,
									 size_t room, IdgenError *error);

#endif
