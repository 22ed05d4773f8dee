# On a shared server, an account can use only the tags and the keys that it has been granted.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL qw(is_mariadb);
use Test::More;

my $server = Idgen::MySQL->new(
	'main',
	settings => { node_id                           => 1 },
	options  => { 'log-bin-trust-function-creators' => 1 }
);
my $sql = $server->sql;

# Returns a session of a new account that has all rights on a database of its name.
sub tenant
{
	my ($name) = @_;
	$sql->run(
		"CREATE DATABASE $name",
		"CREATE USER $name\@localhost",
		"GRANT ALL ON $name.* TO $name\@localhost"
	);
	return $server->session($name)->run("USE $name");
}

sub is_refused
{
	my ($session, $statement, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($session->error($statement), qr/^1227: idgen/, $name // "refused: $statement");
}

sub works
{
	my ($session, $statement, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($session->error($statement), q{}, $name // "allowed: $statement");
}

$server->create_tag($_, max_value => 2_147_483_647) for qw(ours Ours our_ theirs);
$sql->run(q{INSERT INTO idgen.mask_key (name) VALUES ('ours'), ('theirs')});
my ($ann, $bob) = map { tenant($_) } qw(ann bob);
my %CALLS = (
	draw => [
		q{idgen_segment('theirs')},
		q{idgen_segment_reserve('theirs', 1000)},
		q{idgen_raise_segment('theirs', 1)},
		q{idgen_tag_status('theirs', 'max_value')}
	],
	mask   => [q{idgen_mask(1, 'theirs')}],
	unmask => [q{idgen_unmask(1, 'theirs')}],
	admin  => [
		q{idgen_advance_segment('theirs', 1)},    'idgen_advance_snowflake(1)',
		q{idgen_tag_status('theirs', 'batches')}, 'idgen_coordinator_risks()'
	]
);
my @calls = map { @{ $CALLS{$_} } } sort keys %CALLS;
is_refused($ann, "SELECT $_") for @calls, q{idgen_segment('none')};
is($server->max_id('theirs'), 1, 'by default a stranger moves no tag');
works($ann, 'SELECT idgen_snowflake(), idgen_uuid()');
works($sql, "SELECT $_", "an administrator may call $_") for @calls;

$sql->run(map { "CALL idgen.grant_$_('ours', 'ann', 'localhost')" } qw(segment mask_key));
is($ann->value(q{SELECT idgen_segment('ours')}), 1, 'a grant gives one tag, at once');
is($ann->value(q{SELECT idgen_unmask(idgen_mask(7, 'ours'), 'ours')}), 7, 'or one key');
is_refused($ann, "SELECT $_")
  for @calls, q{idgen_segment('Ours')}, q{idgen_segment('our_')},
  q{idgen_segment(IF(d, 'theirs', 'ours')) FROM (SELECT 0 AS d UNION ALL SELECT 1) AS t},
  q{idgen_segment_reserve('ours', 2147000000)}, q{idgen_advance_segment('ours', 2147000000)};
is_refused($bob, q{SELECT idgen_segment('ours')}, 'and to one account');
is_deeply(
	[ map { $_->value(q{SELECT idgen_tag_status('ours', 'cached', 'ticket=0')}) } $ann, $bob ],
	[ 998,                                                                              0 ],
	'a stranger cannot watch how fast a tag is drawn from'
);
isnt($ann->error("CALL idgen.$_"), q{}, "a tenant cannot call $_")
  for q{grant_segment('ours', 'bob', 'localhost')},
  q{change_grant('GRANT', 'reserve', 'ours', 'ann', 'localhost')}, 'health_check()';
like($ann->error("SELECT * FROM idgen.$_"), qr/^1142/, "or read $_") for qw(mask_key segments);

$sql->run(q{CALL idgen.grant_segment_reserve('ours', 'ann', 'localhost')});
works($ann, q{SELECT idgen_segment_reserve('ours', 5000)}, 'reserving is a right of its own');
$sql->run(q{CALL idgen.revoke_segment_reserve('ours', 'ann', 'localhost')});
is_refused($ann, q{SELECT idgen_segment_reserve('ours', 5000)});
$sql->run(
	q{CALL idgen.grant_segment_reserve('ours', 'ann', 'localhost')},
	map { "CALL idgen.revoke_$_('ours', 'ann', 'localhost')" } qw(segment mask_key)
);
is_refused($ann, "SELECT $_", "revoked: $_")
  for q{idgen_segment('ours')}, q{idgen_segment_reserve('ours', 5000)}, q{idgen_unmask(1, 'ours')};

like($sql->error(q{CALL idgen.revoke_segment('ours', 'ann', 'localhost')}),
	qr/^1141/, 'revoking what was not granted is an error');
like($sql->error("CALL idgen.grant_$_('none', 'ann', 'localhost')"),
	qr/^1176/, "so is granting a $_ that does not exist")
  for qw(segment mask_key);
isnt($sql->error(q{CALL idgen.grant_segment('ours', 'nobody', 'localhost')}),
	q{}, 'or to an account that does not');
is($sql->value(q{SELECT COUNT(*) FROM mysql.user WHERE user = 'nobody'}), 0,
	'which is not created');

my $awkward = "\x{8ba2}\x{5355} `%_'\\" . 'x' x 100;
$server->create_tag($awkward);
$sql->run(
	q{CREATE USER `o'neil``s`@localhost},
	'CREATE ROLE clerks',
	'GRANT clerks TO bob@localhost',
	map { 'CALL idgen.grant_segment(' . $sql->quote($awkward) . ", $_)" } q{'clerks', NULL},
	q{'o''neil`s', 'localhost'}
);
my $draw = 'SELECT idgen_segment(' . $sql->quote($awkward) . ')';
works($server->session(q{o'neil`s}), $draw, 'any tag can be granted to any account');
works($bob->run('SET ROLE clerks'),  $draw, 'or to a role');
$bob = $server->session('bob')->run('USE bob');
is_refused($bob, $draw, 'while that is active');
$sql->run(q{DROP USER `o'neil``s`@localhost}, q{CREATE USER `o'neil``s`@localhost});
is_refused($server->session(q{o'neil`s}), $draw, 'a grant ends with its account');

tenant('all_names');
for my $kind (qw(draw mask unmask admin))
{
	my ($grant) = $server->session('all_names')->error("SELECT $CALLS{$kind}[0]") =~
	  /^1227: .* (GRANT .* TO) this account/;
	$sql->run("$grant all_names\@localhost");
	works($server->session('all_names'), "SELECT $_", "the grant that the error names allows $_")
	  for @{ $CALLS{$kind} };
}

$server->configure(require_privileges => 0);
works($bob, "SELECT $_", "with the setting off, anybody may call $_")
  for map { $CALLS{$_}[0] } qw(draw mask unmask);
is_refused($bob, "SELECT $_") for @{ $CALLS{admin} }, q{idgen_raise_segment('theirs', 1)};
$server->configure(require_privileges => 1);

# A column that is filled as adopt_sql does it, by a trigger and on MariaDB by a default too.
sub fill
{
	my ($session, $table, $tag) = @_;
	my $default = is_mariadb ? "idgen_segment('$tag')" : 0;
	return $session->run(
		"CREATE TABLE $table (id INT PRIMARY KEY DEFAULT $default, n INT, CHECK (id <> 0))",
		"CREATE TRIGGER idgen_$table BEFORE INSERT ON $table FOR EACH ROW"
		  . " SET NEW.id = IF(NEW.id <> 0, NEW.id, idgen_segment('$tag'))"
	);
}

$sql->run(q{CALL idgen.grant_segment('Ours', 'ann', 'localhost')});
fill($ann, 'orders', 'Ours');
$sql->run('GRANT INSERT ON ann.orders TO bob@localhost');
$bob->run(
	'INSERT INTO ann.orders (n) VALUES (1), (2)',
	'INSERT INTO ann.orders VALUES (NULL, 3)',
	q{PREPARE again FROM 'INSERT INTO ann.orders VALUES (DEFAULT, 4)'},
	('EXECUTE again') x 2
);
is_deeply(
	[ $ann->column('SELECT id FROM orders ORDER BY id') ],
	[ 1 .. 5 ],
	'inserting into an adopted table needs no grant'
);
is_refused($bob, q{INSERT INTO ann.orders (n) VALUES (idgen_segment('Ours'))});
fill($bob, 'imitation', 'Ours');
is_refused($bob, "INSERT $_ INTO imitation (n) VALUES (1)") for q{}, 'IGNORE';
$bob->run('DROP TRIGGER idgen_imitation');
is_refused($bob, 'INSERT INTO imitation (n) VALUES (1)', 'nor does a default alone')
  if is_mariadb;
$bob->run('DROP TABLE imitation');

is_deeply($server->findings, [], 'a definer that has the tag is no finding');
$sql->run(q{CALL idgen.revoke_segment('Ours', 'ann', 'localhost')});
$ann->run(
	q{CREATE FUNCTION shown(id BIGINT) RETURNS BIGINT NO SQL RETURN idgen_mask(id, 'ours')},
	q{CREATE VIEW masked AS SELECT idgen_mask(id, 'theirs') AS id FROM orders}
);
is_refused($bob, 'INSERT INTO ann.orders (n) VALUES (1)', "a trigger needs its definer's grant");
works($sql, 'SELECT * FROM ann.masked', 'a view does not');
is_refused($ann, 'SELECT * FROM masked', "but its reader's");
is_deeply(
	$server->findings,
	[ 'missing_grant ann.idgen_orders', 'missing_grant ann.shown' ],
	'the health check finds the stored programs that fail'
);
is_deeply($server->mend('missing_grant')->findings, [], 'and its fixes are grants');
works($bob, 'INSERT INTO ann.orders (n) VALUES (1)', 'that work');
is_refused($ann, q{SELECT idgen_segment('theirs')}, 'and give no other tag');

$sql->run(
	'CREATE USER monitor@localhost',
	'GRANT EXECUTE ON PROCEDURE idgen.health_check TO monitor@localhost',
	'GRANT SELECT ON idgen.segments TO monitor@localhost',
	'INSERT INTO ann.orders VALUES (5000, 1)'
);
$server->script('install');
is(($server->call('health_check()', '--user=monitor'))[0][1],
	'tag_behind', "a monitor's grants do for the check, and outlast the install script");
is($server->client(q{SELECT cached FROM idgen.segments WHERE tag = 'ours'}, '--user=monitor'),
	"998\n", 'and for the view');
works($ann, q{SELECT idgen.quoted(idgen_segment('Ours'))}, "and so do a tenant's");

done_testing();
