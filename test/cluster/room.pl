# A jump stays within what a counter's columns, foreign keys, masks and format hold. It is made once,
# and one counter that is locked or damaged holds up no other.
use strict;
use warnings;

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Test::More;

my $origin = new_node('origin', conf => { autovacuum => 'off' });
$origin->sql(<<~'SQL');
    SELECT idgen_create_segment(tag)
    FROM unnest('{wide,narrow,referenced,padded,prefixed,decimal,cast,broken}'::text[]) tag;
    SELECT idgen_create_segment('short', max_value => 999999), idgen_create_segment('odd', increment => 2);
    SELECT idgen_create_series('daily', 'D{YYYY}{MM}{DD}-{n:6}'), idgen_create_series('boxed', 'B{YYYY}-{n}');
    CREATE TABLE parents (id bigint PRIMARY KEY DEFAULT idgen_segment('referenced'));
    CREATE TABLE children (id bigint PRIMARY KEY REFERENCES parents);
    CREATE TABLE grandchildren (id int REFERENCES children);
    CREATE SEQUENCE keyed;
    CREATE SEQUENCE small;
    CREATE SEQUENCE large START 3000000000;
    CREATE SEQUENCE loose;
    SELECT idgen_nextval('loose');
    CREATE SEQUENCE locked;
    CREATE TABLE other (id bigint DEFAULT idgen_nextval('locked'));
    ALTER SEQUENCE locked OWNED BY other.id;
    CREATE TABLE things (
        narrow int DEFAULT idgen_segment('narrow'),
        padded text DEFAULT lpad(idgen_segment('padded')::text, 6, '0'),
        prefixed varchar(9) DEFAULT 'ORD-' || idgen_segment('prefixed'),
        decimal numeric(12, 2) DEFAULT idgen_segment('decimal'),
        "cast" bigint DEFAULT idgen_segment('cast')::smallint,
        boxed varchar(10) DEFAULT idgen_number('boxed'),
        keyed bigint DEFAULT idgen_nextval('keyed'),
        small smallint DEFAULT idgen_nextval('small'),
        large bigint DEFAULT idgen_nextval('large'));
    CREATE DATABASE masked;
    SQL
$origin->sql(
	q{CREATE EXTENSION idgen;
	SELECT idgen_create_mask_key('ten', digits => 10), idgen_create_mask_key('six', digits => 6),
		idgen_create_segment('order', start => 2000000)}, 'masked'
);
my $broken = $origin->sql(q{SELECT pg_relation_filepath(idgen_private.tag_sequence('broken'))});
my $copy   = $origin->new_standby('copy');
$copy->promote;
$copy->stop;
open my $page, '+<', $copy->data_dir . "/$broken" or BAIL_OUT("could not open $broken: $!");
print {$page} "\0" x 8192 or BAIL_OUT("could not write $broken: $!");
close $page               or BAIL_OUT("could not close $broken: $!");
$copy->start;

my $holder = $copy->session;
$holder->run('BEGIN; TRUNCATE other RESTART IDENTITY');
my $session = $copy->session(options => '-c lock_timeout=5s');

sub lands
{
	my ($call, $least, $most, $name) = @_;
	my $id = $session->value("SELECT $call");
	return ok($id > $least && $id <= $most + 2, "$name: $id");
}

sub has_room
{
	my ($call, $room, $name) = @_;
	return lands($call, $room * 0.0099, $room * 0.0201, $name);
}

has_room(q{idgen_segment('wide')},       2**53,   'a bigint stays exact in a double');
has_room(q{idgen_segment('short')},      999_999, 'max_value ends the room');
has_room(q{idgen_segment('narrow')},     2**31,   'so does a column');
has_room(q{idgen_segment('referenced')}, 2**31,   'a foreign key of a foreign key');
has_room(q{idgen_segment('padded')},     999_999, 'lpad, which would cut an ID short');
has_room(q{idgen_segment('prefixed')},   99_999,  'text with a length');
has_room(q{idgen_segment('decimal')},    10**10,  'a precision');
has_room(q{idgen_segment('cast')},       2**15,   'a cast');
has_room(q{idgen_nextval('keyed')},      2**31,   'a small sequence stays within 32 bits');
has_room(q{idgen_nextval('small')},      2**15,   'and within its column');
has_room(q{idgen_nextval('large')},      2**53,   'a large one does not');
is($session->value(q{SELECT idgen_segment('odd') % 2}), 1, 'an interleaved tag keeps its share');
lands(q{right(idgen_number('daily'), -10)::int},
	249_999, 500_000, 'a dated series jumps a quarter to half of its width');
lands(q{right(idgen_number('boxed'), -6)::int}, 2499, 5000, 'or of its column');
succeeds($session->error('INSERT INTO things DEFAULT VALUES'), 'so every column takes a row');
fails($session->error(q{SELECT idgen_segment('broken')}),
	'XX001', qr/damaged/, 'only the damaged tag fails');

$session->run('ALTER SEQUENCE loose MAXVALUE 9999999999');
has_room(q{nextval('loose')}, 2**31, 'a sequence that no default names has jumped with the rest');

$holder->run('ROLLBACK');
has_room(q{idgen_nextval('locked')}, 2**31, 'a sequence that was locked jumps when it is used');
has_room(q{idgen_segment('narrow')}, 2**31, 'and the others do not jump again');

$session = $copy->session(dbname => 'masked');
lands(
	q{idgen_segment('order')}, 10**8,
	2.03 * 10**8,
	'the smallest mask key that holds a tag ends its room'
);

done_testing();
