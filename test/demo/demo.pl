# Fills a table from several sessions, kills the server, and shows that IDs go on rising.
use strict;
use warnings;

use Idgen::Test qw(:DEFAULT tell_user);
use Test::More;

my $SESSIONS  = 4;
my $ROWS_EACH = 25_000;
my $SCHEMA    = <<'SQL';
CREATE EXTENSION idgen;
SELECT idgen_create_segment('order');
CREATE TABLE orders (
    id  bigint PRIMARY KEY DEFAULT idgen_snowflake(),
    no  bigint DEFAULT idgen_segment('order'),
    ref uuid   DEFAULT idgen_uuid());
SQL

sub show_rows
{
	my (@rows) = @_;
	tell_user(map { sprintf '    %-20s %7s  %s', @{$_} } [qw(id no ref)], @rows);
	return tell_user(q{});
}

sub insert
{
	my ($count) = @_;
	return "INSERT INTO orders SELECT FROM generate_series(1, $count)";
}

my $node = new_node('demo', extension => 0, conf => { 'idgen.node_id' => 1, fsync => 'on' });
tell_user('1. A throwaway PostgreSQL ' . $node->pg_version . ' is running. It is given:',
	q{}, $SCHEMA =~ s/^/    /gmr);
$node->sql($SCHEMA);

my @sessions = map { $node->session } 1 .. $SESSIONS;
$_->start(insert($ROWS_EACH)) for @sessions;
$_->finish for @sessions;
my ($counts) = $node->session->rows(
	'SELECT count(*), count(DISTINCT id), count(DISTINCT no), count(DISTINCT ref) FROM orders');
tell_user(
	"2. $SESSIONS sessions insert at once: "
	  . sprintf('%d rows, with %d, %d and %d distinct IDs. The last:', @{$counts}),
	q{}
);
show_rows(reverse $node->session->rows('SELECT * FROM orders ORDER BY id DESC LIMIT 3'));

tell_user('3. One more takes these IDs, and has not committed when the server gets kill -9:', q{});
$sessions[0]->run('BEGIN');
my @lost = $sessions[0]->rows(insert(3) . ' RETURNING *');
show_rows(@lost);
$node->crash;
$node->start;

my $session = $node->session;
my $kept    = $session->value('SELECT count(*) FROM orders');
tell_user("4. After the restart the table has $kept rows. Those three are gone. New rows get:",
	q{});
my @new = $session->rows(insert(3) . ' RETURNING *');
show_rows(@new);

if (grep({ $_ != $SESSIONS * $ROWS_EACH } @{$counts}) || grep { $new[0][$_] <= $lost[-1][$_] } 0, 1)
{
	tell_user('An ID was repeated or went backwards. That is a bug in idgen.');
	exit 1;
}
tell_user('IDs went on rising, above even those that never reached the table.');
