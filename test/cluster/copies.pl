# With nothing set, no copy repeats an ID of its origin, and ordinary life causes no jump.
use strict;
use warnings;

use Idgen::Test;
use PostgreSQL::Test::Utils qw(run_command slurp_file system_or_bail);
use Test::More;

my $ROOM   = 2**53;
my $TAG    = q{idgen_segment('order')};
my @DRAWS  = ($TAG, q{idgen_nextval('keyed')});
my %ledger = map { $_ => new_ledger() } @DRAWS;
my $SCHEMA = <<~'SQL';
    SELECT idgen_create_segment('order');
    CREATE SEQUENCE keyed;
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT idgen_nextval('keyed'));
    SQL
my $origin = new_node('origin', conf => { wal_level => 'logical', autovacuum => 'off' });
$origin->sql($SCHEMA);

sub draw
{
	my ($node, %options) = @_;
	my $session = $node->session(%options);
	$session->run('SELECT idgen_snowflake()');

	# Two copies' jumps can land within n IDs of each other, once in 10 million / n for the sequence.
	$ledger{$TAG}->add($session->draw($TAG, 3000));
	$ledger{ $DRAWS[1] }->add($session->draw($DRAWS[1], 10));
	return;
}

sub node_id
{
	my ($node) = @_;
	return $node->sql('SELECT node_id FROM idgen_status');
}

sub has_jumped
{
	my ($node, $name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($tag, $sequence) = split /[|]/, $node->sql("SELECT $DRAWS[0], $DRAWS[1]", $database);
	draw($node, dbname => $database // 'postgres');
	draw($origin);
	return ok(
		$tag > 0.0099 * $ROOM
		  && $tag < 0.0201 * $ROOM
		  && $sequence > 0.0099 * 2**31
		  && $sequence < 0.0203 * 2**31,
		"$name jumps once, by 1 to 2% of the room"
	  )
	  || diag("the tag is at $tag, and the sequence at $sequence");
}

sub has_not_jumped
{
	my ($node, $name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($node->sql("SELECT greatest($DRAWS[0], $DRAWS[1]) < 900000", $database),
		't', "$name causes no jump");
}

sub codes
{
	my ($node) = @_;
	return $node->sql(q{SELECT string_agg(code, ' ') FROM idgen_check()});
}

sub await_stop_worker
{
	my ($node)       = @_;
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	wait_until('the worker runs',
		sub { (run_command([ qw(pgrep -f -P), $postmaster, 'idgen shutdown' ]))[0] });
	return;
}

sub copy_files
{
	my ($from, $name) = @_;
	my $copy = Idgen::Node->create($name);
	system_or_bail(
		qw(rsync --archive --ignore-times --delete --exclude postmaster.pid),
		$from->data_dir . '/',
		$copy->data_dir
	);
	$copy->configure(port => $copy->port);
	return $copy;
}

# Changes one field of the file that tells a restart from a copy, in place.
sub pretend_reboot
{
	my ($node) = @_;
	my $file   = $node->data_dir . '/idgen.incarnation';
	my @words  = split q{ }, slurp_file($file);
	no warnings qw(portable);    ## no critic (ProhibitNoWarnings)
	use integer;
	$words[$_] = sprintf '%x', hex($words[$_]) + 1 for 5, -1;
	open my $handle, '+<', $file or BAIL_OUT("could not open $file: $!");
	print {$handle} "@words\n" or BAIL_OUT("could not write $file: $!");
	close $handle              or BAIL_OUT("could not close $file: $!");
	return;
}

draw($origin);
my $id = node_id($origin);
is(codes($origin), q{}, 'a single server has nothing to answer for');

$origin->restart;
has_not_jumped($origin, 'a restart');
$origin->crash;
$origin->start;
has_not_jumped($origin, 'a crash');
await_stop_worker($origin);
$origin->stop;
my $data = $origin->data_dir;
system_or_bail('sh', '-c',
	'mv "$0" "$0.moved" && chown -R "$(id -u)" "$0.moved" && mv "$0.moved" "$0"', $data);
pretend_reboot($origin);
my $cold = copy_files($origin, 'cold');
$origin->start;
$origin->sql('CREATE DATABASE templated TEMPLATE postgres', 'template1');
has_not_jumped($origin, 'a clean stop, a move, a change of owner and a reboot');
has_not_jumped($origin, 'a template', 'templated');
is(node_id($origin), $id, 'and the node id stays');
draw($origin);

$cold->start;
is(codes($cold), 'inherited_counters', 'the check tells of a jump that is due');
has_jumped($cold, 'a copy of the files');
like(
	$cold->log_since(0),
	qr/tag "order" has jumped from \d+ to \d+, because the data directory is a copy/,
	'the log says how far and why'
);
isnt(node_id($cold), $id, 'it has another node id');
is(codes($cold), 'inherited_counters', 'the check goes on telling');
$cold->sql('SELECT idgen_confirm_origin_stopped()');
is(codes($cold), q{}, 'until the origin is said to have stopped');
$cold->crash;
$cold->start;
has_jumped($cold, 'with a crash afterwards, it');
$cold->stop;

my $clone = $origin->new_clone('clone');
has_jumped($clone, 'a base backup');
cmp_ok($clone->sql("SELECT $TAG", 'templated'), '>', $ROOM / 101, 'in each database');
$clone->stop;

my $moved = $origin->new_clone('moved');
$moved->sql('SELECT idgen_confirm_origin_stopped()');
has_not_jumped($moved, 'a planned move');
$moved->crash;
pretend_reboot($moved);
$moved->start;
has_jumped($moved, 'a server that wakes under another boot');
$moved->stop;

# Two standbys of one origin take the same timeline, and the origin runs far ahead of both.
my @siblings = map { $origin->new_standby("sibling$_") } 1, 2;
$_->stop for @siblings;
$origin->sql(q{SELECT idgen_segment_reserve('order', 1500000)});
draw($origin);
for my $sibling (@siblings)
{
	$sibling->configure(primary_conninfo => q{});
	$sibling->start;
	$sibling->promote;
	has_jumped($sibling, 'a standby that was 1.5 million behind');
	isnt(node_id($sibling), $id, 'and has another node id');
	$sibling->stop;
}

my $dump = $origin->basedir . '/dump.sql';
system_or_bail('pg_dump', '--file', $dump, $origin->connstr('postgres'));
$origin->sql('CREATE DATABASE restored');
my (undef, $messages) =
  run_command([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, $origin->connstr('restored') ]);
like(
	$messages,
	qr/WARNING.*will jump.*idgen_confirm_origin_stopped/s,
	'a restore announces the jump'
);
has_jumped($origin, 'a restored dump', 'restored');

# A trigger draws while the rows are loaded, before the dump sets the counters.
$origin->sql('INSERT INTO orders DEFAULT VALUES; CREATE DATABASE audited');
system_or_bail('pg_dump', '--data-only', '--file', $dump, $origin->connstr('postgres'));
$origin->sql(<<~"SQL", 'audited');
    CREATE EXTENSION idgen;
    $SCHEMA
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS \$\$BEGIN PERFORM public.$TAG; RETURN NULL; END\$\$;
    CREATE TRIGGER audit AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION audit();
    SQL
run_command([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, $origin->connstr('audited') ]);
has_jumped($origin, 'a restore under a trigger that draws', 'audited');

$origin->sql("CREATE DATABASE $_") for qw(loose loose_copy);
$origin->sql(q{CREATE EXTENSION idgen; CREATE SEQUENCE s; SELECT idgen_nextval('s')}, 'loose');
system_or_bail('pg_dump', '--file', $dump, $origin->connstr('loose'));
run_command([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, $origin->connstr('loose_copy') ]);
cmp_ok(
	$origin->sql(q{SELECT idgen_nextval('s')}, 'loose_copy'),
	'>',
	2**31 / 101,
	'so does a sequence that no default names'
);

my $subscriber = new_node('subscriber');
$subscriber->sql($SCHEMA);
$origin->sql('CREATE PUBLICATION orders FOR TABLE orders');
$subscriber->sql(sprintf 'CREATE SUBSCRIPTION orders CONNECTION $$%s$$ PUBLICATION orders',
	$origin->connstr('postgres'));
$subscriber->sql(q{SELECT idgen_create_segment('later'), idgen_create_segment('last')});
cmp_ok(
	$subscriber->sql(q{SELECT idgen_segment('later')}),
	'>',
	$ROOM / 101,
	'a tag that is made under a subscription jumps'
);
$subscriber->sql('DROP SUBSCRIPTION orders');
is(codes($origin), 'default_node_id', 'the check says when a server may be one of a fleet');
has_jumped($subscriber, 'a logical subscriber');
cmp_ok(
	$subscriber->sql(q{SELECT idgen_segment('last')}),
	'>',
	$ROOM / 101,
	'with a tag that was never used'
);
is(
	$subscriber->sql(q{SELECT idgen_create_segment('own'); SELECT idgen_segment('own')}) =~
	  s/\s//gr,
	1,
	'but not with its own'
);
$subscriber->stop;

$ledger{$_}->is_unique("$_ never repeated") for @DRAWS;

my $limit =
  $origin->sql(q{SELECT idgen_advance_segment('order', 5000000); SELECT 5000000}) =~ s/\s//gr;
my $successor = $origin->new_standby('successor');
$origin->wait_for_catchup($successor, 'flush', $origin->lsn('flush'));
$origin->stop;
$successor->promote;
$successor->stop;
my $twin = copy_files($successor, 'twin');
$_->start for $successor, $twin;
is($successor->sql("SELECT $TAG"), $limit + 1_000_001, 'a planned switchover jumps a million');
is(codes($successor) =~ s/default_node_id//r, q{},     'and leaves no finding');
cmp_ok($twin->sql("SELECT $TAG"), '>', $ROOM / 101, 'but a copy of its new primary jumps far');

done_testing();
