# With nothing set, no copy of a server repeats an ID of its origin, and ordinary life makes no jump.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL qw(is_mariadb listening setting);
use Idgen::Wait  qw(wait_until);
use Test::More;

my $ROOM = 2**53;

# The copies get the origin's server_id too, as they do from a copied option file.
my %OPTIONS = ('server-id' => 1, is_mariadb ? () : ('plugin-load' => 'mysql_clone.so'));
my $origin  = Idgen::MySQL->new('origin', options => { %OPTIONS, listening });

sub draw
{
	my ($server, $tag) = @_;
	return $server->sql->value("SELECT idgen_segment('$tag')");
}

# Passes if the tag's next ID is 1 to 2% of the room from its counter to `end`, and returns it.
sub jumps
{
	my ($server, $tag, $end, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $from = $server->max_id($tag);
	my $room = $end - $from;
	my $id   = draw($server, $tag);
	ok($id - $from >= 0.0099 * $room && $id - $from <= 0.0201 * $room + 5000, $name)
	  or diag("from $from to $id");
	return $id;
}

sub goes_on
{
	my ($server, $tag, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $next = $server->max_id($tag);
	return is(draw($server, $tag), $next, $name);
}

sub codes
{
	my ($server, $code) = @_;
	return [ map { s/^\S+ //r } grep { /^$code / } @{ $server->findings } ];
}

$origin->create_tag($_,      prefetch => 1) for qw(order unused in_int in_child in_text);
$origin->create_tag('short', prefetch => 1, max_value => 1_000_000);
$origin->create_tag('odd',   prefetch => 1, start     => 1, increment => 2);
$origin->sql->run(
	'CREATE TABLE ints (id INT PRIMARY KEY, code DECIMAL(9))',
	q{CREATE TRIGGER fill BEFORE INSERT ON ints FOR EACH ROW}
	  . q{ SET NEW.id = idgen_segment('in_int'), NEW.code = idgen_segment('in_text')},
	'CREATE TABLE parents (id VARCHAR(30) PRIMARY KEY)',
	q{CREATE TRIGGER fill_parent BEFORE INSERT ON parents FOR EACH ROW SET NEW.id = idgen_segment('in_child')},
	'CREATE TABLE children (parent VARCHAR(12), FOREIGN KEY (parent) REFERENCES parents (id))'
);
$origin->sql->run(
	'CREATE DATABASE tenant',
	'CREATE USER tenant@localhost',
	'GRANT ALL ON tenant.* TO tenant@localhost',
	'CREATE TABLE tenant.bait (id SMALLINT)',
	q{CREATE DEFINER = tenant@localhost TRIGGER tenant.fill BEFORE INSERT ON tenant.bait FOR EACH ROW}
	  . q{ SET NEW.id = idgen_segment('order')}
);
draw($origin, $_) for qw(order short odd in_int in_child in_text);

my $node = $origin->status('node_id');
is($origin->status('node_source'), 'random', 'a node id that is not set is drawn');
cmp_ok($node, '>=', 512, 'from the upper half');
is($origin->sql->value('SELECT idgen_snowflake()') >> 12 & 1023, $node, 'and used');

$origin->stop;
goes_on($origin->start,        'order', 'a restart makes no jump');
goes_on($origin->crash->start, 'order', 'nor does a crash');
$origin->script('install');
$origin->sql->run('OPTIMIZE TABLE idgen.leaf_alloc');
$origin->stop;
my $data = $origin->directory . '/data';
rename $data,         "$data.moved" or BAIL_OUT("could not move $data: $!");
rename "$data.moved", $data         or BAIL_OUT("could not move $data: $!");
$origin->output(qw(chmod -R g+r), $data);
my $copy = Idgen::MySQL->new(
	'files',
	options => \%OPTIONS,
	data    => sub { $origin->output(qw(cp -a), $data, @_) }
);
$origin->{options}{'server-id'} = 2;
goes_on($origin->start, 'order', 'nor the install script, OPTIMIZE, a move or a new server_id');
is($origin->status('node_id'), $node, 'the node id has lasted too');
is_deeply(codes($origin, 'jump_due'), [], 'and no jump is due');
$origin->sql->run('SET GLOBAL server_id = 1');
$origin->{options}{'server-id'} = 1;

isnt($copy->status('node_id'), $node, 'a copy of the files draws another node id');
is(scalar @{ codes($copy, 'jump_due') }, 7, 'its health check says that jumps are due');
my @landings = jumps($copy, 'order', $ROOM,
	"a tag jumps by 1 to 2% of its room, whatever a stranger's table says");
like(
	$copy->log_text,
	qr/tag "order" has jumped from \d+ to @{[ $landings[0] - 1 ]}, because its row was last written by/,
	'the log says how far, and why'
);
jumps($copy, 'unused', $ROOM, 'so does one that had never been drawn from');
is(jumps($copy, 'odd', $ROOM, 'and an interleaved one') % 2, 1, 'which keeps its remainder');
jumps($copy, 'short',    1e6,   'the room ends at max_value');
jumps($copy, 'in_int',   2**31, 'or with an INT column');
jumps($copy, 'in_text',  1e9,   'or a DECIMAL');
jumps($copy, 'in_child', 1e12,  'or a narrower foreign key');
goes_on($copy->crash->start, 'order', 'the jump is made once');
is(scalar @{ codes($copy, 'inherited_counter') }, 7, 'the check says that the origin may go on');
is_deeply(codes($copy->mend('inherited_counter'), 'inherited_counter'), [], 'until its fix is run');
is_deeply(codes($copy,                            'default_node_id'), [ setting('node_id') ],
	'a shard should set its node id');
$copy->crash;

my $backup = Idgen::MySQL->new(
	'backup',
	options => \%OPTIONS,
	data    => sub { $origin->back_up(@_) }
);
push @landings, jumps($backup, 'order', $ROOM, 'a backup that is started jumps');
cmp_ok(abs($landings[0] - $landings[1]), '>', 1e6, 'to another place than its sibling');
$backup->sql->run(q{INSERT INTO idgen.mask_key (name, digits) VALUES ('key', 10)},
	'DO idgen_refresh()');
jumps($backup, 'unused', 1e10, "the room ends with a mask key's domain");
$backup->configure(failover_margin => 500);
is(draw($backup, 'short'), 1501, 'a margin that is set fixes the size');
$backup->configure(failover_margin => 0);
is(draw($backup, 'odd'), 2001, 'and 0 turns the jump off');
$backup->configure(failover_margin => 'DEFAULT');
is($backup->sql->value('SELECT idgen_confirm_origin_stopped()'), 3, 'the owner can waive the rest');
goes_on($backup->crash->start, 'in_int', 'which lasts');
is_deeply(codes($backup, '(?:jump_due|inherited_counter)'), [], 'and leaves no finding');

# The target has the very limit of the dump, and a batch of it in memory.
my $dump = $origin->dump_databases(qw(--add-drop-database idgen test));
$backup->sql->run('DELETE FROM idgen.leaf_alloc', 'DO idgen_refresh()');
$backup->create_tag('in_text', prefetch => 1);
$backup->crash->start;
is(draw($backup, 'in_text'), 1, 'a tag that is created again starts again');
$backup->client($dump);
like($backup->log_text, qr/a jump is due for 7 of the tags/, 'a restore says that jumps are due');
is(scalar @{ codes($backup, 'jump_due') }, 7, 'the health check is there after DROP DATABASE');
jumps($backup, 'in_text', 1e9, 'a restored tag jumps');
$backup->sql->run('USE test');
$backup->create_tag('new');
is(draw($backup, 'new'), 1, 'and a new one does not');
$backup->crash;

# The origin goes back to its own dump, and has restarted since it drew.
my $rows =
  $origin->dump_databases(qw(--no-create-info --replace --skip-triggers idgen --tables leaf_alloc));
$origin->sql->draw("idgen_segment('$_')", 2500) for qw(order unused);
$origin->crash->start->client("USE idgen;\n$rows");
jumps($origin, $_, $ROOM, "rows that are restored on their own server jump: $_")
  for qw(order unused);
like($origin->log_text, qr/because its row has gone back/, 'and say why');

# Another server may have gone on from the dump, which this one cannot know.
$origin->client($origin->dump_databases(qw(--skip-triggers idgen)));
jumps($origin, 'order', $ROOM, 'a dump jumps even if its own server has not drawn since');
wait_until(
	'the trigger that the dump left out is back',
	sub {
		$origin->sql->value(
			q{SELECT COUNT(*) FROM information_schema.triggers WHERE trigger_schema = 'idgen'}) > 1;
	}
);
$origin->create_tag('new');
is(draw($origin, 'new'), 1, 'so a new tag does not');
$origin->client($origin->dump_databases('idgen'));
jumps($origin->crash->start, 'order', $ROOM, 'and so does one with triggers');
$origin->sql->run('CREATE VIEW watched AS SELECT * FROM idgen.segments');
goes_on($origin->crash->start, 'order', "a view of the user's is no restore");
draw($origin, 'odd');
my $next = $origin->max_id('odd');
$origin->sql->run(q{UPDATE idgen.leaf_alloc SET max_id = 1 WHERE biz_tag = 'odd'});
is(draw($origin->crash->start, 'odd'), $next | 1, 'a lowered max_id is put right, with no jump');

if (!is_mariadb)
{
	# The former primary is rebuilt from a replica that had missed its last reservations.
	my $donor = Idgen::MySQL->new(
		'donor',
		options => { %OPTIONS, listening, 'server-id' => 3 },
		data    => sub { $origin->back_up(@_) }
	);
	my $port = $donor->{options}{port};
	$donor->sql->run(q{CREATE USER cloner@'127.0.0.1'},
		q{GRANT BACKUP_ADMIN ON *.* TO cloner@'127.0.0.1'});
	$origin->sql->draw(q{idgen_segment('order')}, 4000);
	$origin->sql->run("SET GLOBAL clone_valid_donor_list = '127.0.0.1:$port'");

	# Nothing supervises the server, so it stops where it would restart.
	like($origin->sql->error("CLONE INSTANCE FROM cloner\@'127.0.0.1':$port IDENTIFIED BY ''"),
		qr/^3707/, 'a former primary is cloned from a replica');
	$origin->stop;
	jumps($origin->start, 'order', $ROOM, 'and jumps when it takes over again');
}

done_testing();
