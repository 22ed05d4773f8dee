# A primary and a replica move from each release to this one, the replica first. A dump does too.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL            qw(is_mariadb listening);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $FLAVOUR  = is_mariadb ? 'mariadb' : 'mysql';
my $COPY     = is_mariadb ? 'SLAVE'   : 'REPLICA';
my $UNLOGGED = '--init-command=SET sql_log_bin = 0';
my ($release, $primary, $replica, $snowflakes, $numbers);

sub released_server
{
	my ($name, %options) = @_;
	my $files  = "build/released/$release/mysql";
	my $server = Idgen::MySQL->new(
		"$name-$release",
		library => "$files/build/$FLAVOUR",
		options => { 'log-bin-trust-function-creators' => 1, %options }
	);
	$server->client(slurp_file("$files/sql/$FLAVOUR/install.sql"), $UNLOGGED);
	return $server;
}

sub install
{
	my ($server) = @_;
	return $server->client(slurp_file("build/$FLAVOUR/install.sql"), $UNLOGGED);
}

# The table of that release's manual. The account "app" has no grant of idgen's.
sub create_orders
{
	my $sql = $primary->sql->run(
		(map { "CREATE USER $_\@localhost" } qw(app owner)),
		'GRANT SELECT, INSERT ON test.* TO app@localhost',
		'GRANT ALL ON test.* TO owner@localhost'
	);
	my @columns = (q{'id', 'snowflake', NULL}, q{'number', 'segment', 'order'});
	if ($release eq '0.1.0' && is_mariadb)
	{
		# A plain default draws as the account that inserts, so the changelog asks for this grant.
		return $sql->run(
			q{CREATE TABLE orders (id BIGINT PRIMARY KEY DEFAULT idgen_snowflake(), number BIGINT NOT NULL DEFAULT idgen_segment('order'), n INT)},
			'GRANT EXECUTE ON idgen_draw.* TO app@localhost'
		);
	}
	$sql->run(
		'CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, number BIGINT NOT NULL DEFAULT 0, n INT)',
		'GRANT EXECUTE ON FUNCTION idgen.trigger_sql TO owner@localhost'
	);
	if ($release eq '0.1.0')
	{
		return
		  map { $sql->run($sql->value("SELECT idgen.trigger_sql('test', 'orders', $_)")) } @columns;
	}
	$sql->run(
		'GRANT EXECUTE, SELECT, INSERT, UPDATE ON idgen.* TO owner@localhost',
		is_mariadb ? () : 'GRANT IDGEN_ADMIN ON *.* TO owner@localhost'
	);
	$primary->client($primary->client("CALL idgen.adopt_sql('test', 'orders', $_)", '--user=owner'),
		'--user=owner')
	  for @columns;
	return;
}

my $round = 0;

sub takes_orders
{
	my ($server, $name) = @_;
	$round++;
	$server->session('app')->run("INSERT INTO orders (n) SELECT $round FROM numbers LIMIT 1500");
	$snowflakes->add($server->sql->column("SELECT id FROM orders WHERE n = $round ORDER BY id"));
	$numbers->add($server->sql->column("SELECT number FROM orders WHERE n = $round ORDER BY id"));
	$snowflakes->is_rising("snowflakes rise $name");
	$numbers->is_rising('and so do the numbers');
	cmp_ok($replica->catch_up($primary)->max_id('order'),
		'>', $numbers->highest, 'and the replica follows')
	  if $server == $primary;
	return;
}

sub definitions_of
{
	my ($server) = @_;
	return [
		map { $server->sql->column("SELECT CONCAT_WS(' ', $_ ORDER BY 1") }
		  q{routine_name, routine_definition) FROM information_schema.routines WHERE routine_schema = 'idgen'},
		q{trigger_name, action_statement) FROM information_schema.triggers WHERE trigger_schema = 'idgen'},
		q{table_name, column_name, column_type) FROM information_schema.columns WHERE table_schema = 'idgen'}
	];
}

sub update_pair
{
	$primary = released_server('primary', listening);
	$replica = released_server('replica', 'read-only' => 1)->follow($primary);
	($snowflakes, $numbers) = map { Idgen::Ledger->new } 1 .. 2;
	is($primary->status('version') // '0.1.0', $release, "the servers start with $release");

	$primary->create_tag($_) for qw(order early late tenant);
	$primary->sql->run(q{INSERT INTO idgen.mask_key (name) VALUES ('key')});
	create_orders();
	$primary->sql->run('CREATE USER tenant@localhost', 'GRANT ALL ON test.* TO tenant@localhost');
	$primary->session('tenant')->run(
		'CREATE TABLE own (id BIGINT PRIMARY KEY DEFAULT 0, label CHAR(36))',
		q{CREATE TRIGGER idgen_own_id BEFORE INSERT ON own FOR EACH ROW SET NEW.id = IF(NEW.id <> 0, NEW.id, idgen_segment('tenant'))}
	);
	my $masked = $primary->sql->value(q{SELECT idgen_mask(1, 'key')});
	takes_orders($primary, "under $release");
	my $dump = $primary->dump_databases(qw(--add-drop-database idgen test));

	install($replica->replace_library);
	takes_orders($primary, 'with only the replica updated');
	$primary->replace_library;
	$replica->sql->run("STOP $COPY", "START $COPY");
	takes_orders($primary, 'with the new library on the old tables');
	is($primary->sql->value(q{SELECT idgen_segment('early')}), 1, 'an unused tag starts at 1');
	install($primary);
	takes_orders($primary, 'once the script has run');
	cmp_ok($numbers->highest, '<', 50_000, 'the update makes no jump');
	is($primary->sql->value(q{SELECT idgen_segment('late')}), 1, 'an unused tag still starts at 1');
	is($primary->sql->value(q{SELECT idgen_mask(1, 'key')}),  $masked, 'masks are the same');
	is($primary->session('app')->run('INSERT INTO own VALUES ()')->value('SELECT id FROM own'),
		1, "a trigger's definer that had no grant has been given the tag");
	like($primary->session('tenant')->error(q{SELECT idgen_segment('order')}),
		qr/^1227/, 'and no other');
	like(
		$primary->session('owner')
		  ->value(q{SELECT idgen.trigger_sql('test', 'own', 'label', 'uuid', NULL)}),
		qr/CREATE TRIGGER/,
		'a grant on trigger_sql still works'
	) if !is_mariadb;

	$primary->mend($_) for qw(auto_increment_trigger old_trigger unguarded_column);

	# 0.1.0's table allows no jump, so for a minute the check says how little lag one covers.
	is_deeply([ grep { !/^margin_used/ } @{ $primary->findings } ],
		[], "the health check's fixes mend what it finds");
	takes_orders($primary, 'after the fixes');
	is_deeply($replica->findings, [], 'the check runs on a replica too');

	$primary->crash;
	$replica->sql->run('SET GLOBAL read_only = 0');
	takes_orders($replica, 'over a promotion');
	cmp_ok($numbers->highest, '>', 2**46, 'which makes the new, large jump');
	return ($dump, $masked);
}

sub restore_dump
{
	my ($dump, $masked) = @_;
	my $target = Idgen::MySQL->new("target-$release",
		options => { 'server-id' => $primary->{options}{'server-id'} });
	is_deeply(definitions_of($replica),
		definitions_of($target), 'an updated server equals a new one');
	$replica->crash;

	$target->sql->run(map { ("CREATE USER $_\@localhost", "GRANT ALL ON *.* TO $_\@localhost") }
		  qw(owner tenant));
	$target->client($dump);
	is(
		$target->sql->error(q{SELECT idgen_segment('early')}) =~ /^1290: .* install[.]sql/
		? 'refused'
		: $target->sql->value(q{SELECT idgen_currval('early')}) > 2**46 ? 'jumped'
		: 'repeated',
		$release eq '0.1.0' ? 'refused' : 'jumped',
		'before the install script has run, a restored tag repeats nothing'
	);
	$target->script('install');
	$target->sql->run('USE test', 'INSERT INTO orders (n) VALUES (-1)');
	cmp_ok($target->sql->value('SELECT number FROM orders WHERE n = -1'),
		'>', 2**46, "a tag from a dump of $release jumps");
	cmp_ok($target->sql->value(q{SELECT idgen_segment('late')}), '>', 2**46, 'an unused one too');
	is($target->sql->value(q{SELECT idgen_mask(1, 'key')}), $masked, 'and its masks are the same');
	return $target->crash;
}

for my $version (split q{ }, $ENV{RELEASED_VERSIONS})
{
	$release = $version;
	restore_dump(update_pair());
}

done_testing();
