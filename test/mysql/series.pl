# Series on one server: both kinds of counter, refusals, grants, dumps, crashes and the health check.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb);
use Idgen::Wait  qw(wait_until);
use Test::More;

my $server = Idgen::MySQL->new('main');
my $sql    = $server->sql;

# A zone in which it is about noon, so that no check runs across midnight.
my $ZONE = sprintf '%+03d:00', 12 - (gmtime)[2];
my $TODAY =
  $sql->value("SELECT DATE_FORMAT(CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', '$ZONE'), '%Y%m%d')");
my $ORDER = q{idgen_number('order')};

sub gapless
{
	my ($series, $scope, $date) = @_;
	return "idgen.gapless_number('$series', '$scope', " . ($date ? "'$date')" : 'NULL)');
}

sub values_of
{
	my ($session, @expressions) = @_;
	return join q{ }, map { $session->value("SELECT $_") } @expressions;
}

sub findings
{
	return join ', ', grep { /series|missing|checked/ && !/gaps/ } @{ $server->findings };
}

$sql->run(
	"INSERT INTO idgen.series (name, format, time_zone) VALUES ('order', 'ORD-{YYYY}{MM}{DD}-{n:6}', '$ZONE')",
	q{INSERT INTO idgen.series (name, `start`) VALUES ('plain', 7)},
	q{INSERT INTO idgen.series (name, gapless) VALUES ('ticket', TRUE)},
	q{INSERT INTO idgen.series (name, format, gapless, year_starts)
		VALUES ('invoice', '{scope}/{FY}/{n:3}', TRUE, 4)},
	q{CREATE TABLE orders (number VARCHAR(30) UNIQUE}
	  . (is_mariadb ? " DEFAULT ($ORDER)" : q{})
	  . ', n INT)',
	is_mariadb
	? ()
	: "CREATE TRIGGER number BEFORE INSERT ON orders FOR EACH ROW SET NEW.number = IFNULL(NEW.number, $ORDER)",
	q{CREATE TABLE tickets (tenant VARCHAR(20), number BIGINT, UNIQUE (tenant, number))},
	q{CREATE TRIGGER ticket BEFORE INSERT ON tickets FOR EACH ROW
		SET NEW.number = IFNULL(NEW.number, idgen.gapless_number('ticket', NEW.tenant, NULL))}
);

is(
	values_of($sql, $ORDER, q{idgen_number('plain')}),
	"ORD-$TODAY-000001 7",
	'a series begins at its start'
);
$sql->run('INSERT INTO orders (n) SELECT n FROM numbers LIMIT 30000');
is($sql->value('SELECT MAX(number) FROM orders'),
	"ORD-$TODAY-030001", 'and counts on over many batches');
is(
	$sql->value(
		q{SELECT CONCAT(DATE_FORMAT(period, '%Y%m%d'), ' ', `last_value` BETWEEN 30001 AND 50001)
		FROM idgen.series_counters WHERE series = 'order'}
	),
	"$TODAY 1",
	'the view shows its period, and a reservation that fits six digits'
);

is(values_of($sql, map { gapless('ticket', $_) } 'acme', 'acme', 'acme2', q{}),
	'1 2 1 1', 'each scope of a gapless series has a counter');
is(
	values_of($sql, map { gapless('invoice', 'de', $_) } '2026-03-31', '2026-04-01', '2025-04-01'),
	'de/2025/001 de/2026/001 de/2025/002',
	'and so has each fiscal year'
);
is($sql->value(q{SELECT MIN(period) FROM idgen.series_counters WHERE series = 'invoice'}),
	'2025-04-01', 'which the view shows by its first day');

$sql->run(
	q{INSERT INTO idgen.series (name, format) VALUES (_utf8mb4 X'E8AEA2', _utf8mb4 X'E8AEA27B6E7D')},
	'CREATE DATABASE old CHARACTER SET latin1',
	'CREATE TABLE old.wide (number VARCHAR(9) CHARACTER SET utf8mb4)'
);
my $latin = $server->session;
$latin->run(
	'USE old',
	'SET NAMES latin1',
	q{INSERT INTO wide VALUES (idgen_number(_utf8mb4 X'E8AEA2'))}
);
is($sql->value('SELECT HEX(number) FROM old.wide'),
	'E8AEA231', 'a format may be Chinese, in a database of any character set');

my ($one, $two) = map { $server->session } 1 .. 2;
my $ACME = 'SELECT ' . gapless('ticket', 'acme');
$one->run('BEGIN', $ACME);
$two->start($ACME);
wait_until(
	'the second caller waits',
	sub {
		$sql->value(
			q{SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE '%series_counter%' AND id <> CONNECTION_ID()}
		);
	}
);
is(values_of($sql, gapless('ticket', 'other')), 1, 'a transaction holds up only its own counter');
$one->run('ROLLBACK');
is(($two->finish)[0], 3, 'and a rollback gives its number to the next caller');
$one->run('BEGIN', 'SAVEPOINT s', $ACME, 'ROLLBACK TO s', $ACME, 'COMMIT');
is($two->value($ACME), 5, 'as does one to a savepoint');

$sql->run(
	q{CALL idgen.advance_series('order', 999998, '', NULL)},
	q{CALL idgen.advance_series('order', 5, '', NULL)},
	q{CALL idgen.advance_series('invoice', 4711, 'nl', '2020-05-01')},
	q{CALL idgen.advance_series('invoice', 10, 'nl', '2020-05-01')}
);
is(
	values_of($sql, $ORDER, $ORDER, gapless('invoice', 'nl', '2021-01-01')),
	"ORD-$TODAY-999999 ORD-$TODAY-1000000 nl/2020/4712",
	'an advance never moves a counter back'
);

$sql->run(
	q{UPDATE idgen.series SET closed_before = '2020-06-01' WHERE name = 'invoice'},
	q{REPLACE INTO idgen.series (name, `start`) VALUES ('plain', 7)},
	'DO idgen_refresh()'
);
is(values_of($sql, q{idgen_number('plain')}),
	8, 'replacing the row of a series does not start it over');
my $CREATE = 'INSERT INTO idgen.series SET name = "x",';

for my $case (
	[ "$CREATE format = '{DD}-{n}'",                                   'repeat every month' ],
	[ "$CREATE format = 'ORD-yyyyMMdd-{n}'",                           'another notation' ],
	[ "$CREATE format = '{scope}-{n}'",                                'only a gapless' ],
	[ "$CREATE time_zone = 'SYSTEM'",                                  'time_zone must be' ],
	[ "$CREATE time_zone = 'Mars/Olympus'",                            'unknown time_zone' ],
	[ "$CREATE `start` = -1",                                          'start must be' ],
	[ "$CREATE year_starts = 4",                                       'needs {FY}' ],
	[ "$CREATE gapless = TRUE, shared_as = 'x'",                       'cannot_be_shared' ],
	[ q{UPDATE idgen.series SET format = 'A{n}'},                      'create another' ],
	[ q{REPLACE INTO idgen.series (name) VALUES ('order')},            'another way' ],
	[ q{SELECT idgen_number('Order')},                                 'does not exist' ],
	[ q{SELECT idgen_number(NULL)},                                    'must not be NULL' ],
	[ q{SELECT idgen_number('ticket')},                                'is gapless' ],
	[ 'SELECT ' . gapless('order', q{}),                               'is not gapless' ],
	[ 'SELECT ' . gapless('invoice', q{}),                             'needs a scope' ],
	[ 'SELECT ' . gapless('ticket', 'x' x 129),                        'at most 128' ],
	[ q{SELECT idgen.gapless_number('ticket', NULL, NULL)},            'must not be NULL' ],
	[ 'SELECT ' . gapless('invoice', 'nl', '2020-05-31'),              'closed for the date' ],
	[ q{CALL idgen.advance_series('order', 1, '', '2099-01-01')},      'future date' ],
	[ q{CALL idgen.advance_series('order', 20270301000001, '', NULL)}, 'only the counter' ],
	[ q{CALL idgen.advance_series('none', 1, '', NULL)},               'no such series' ]
  )
{
	like($sql->error($case->[0]), qr/\Q$case->[1]/, 'refused: ' . substr $case->[0], 0, 80);
}

$sql->run(
	'CREATE USER clerk@localhost',
	'GRANT SELECT, INSERT ON test.* TO clerk@localhost',
	q{CALL idgen.grant_series('ticket', 'clerk', 'localhost')}
);
my $clerk = $server->session('clerk');
is($clerk->value($ACME), 6, 'a grant lets an account draw from one series');
like($clerk->error($_), qr/^1227: .*grant_series/, 'and from no other')
  for "SELECT $ORDER", 'SELECT ' . gapless('invoice', 'de');
like(
	$clerk->error(
		q{SELECT idgen.count_number('invoice', 'de', idgen_gapless_begin('ticket', 'de', NULL))}),
	qr/^1227: .*internal/,
	'nor by way of the function that writes the counter'
);
$sql->run(
	q{CALL idgen.revoke_series('ticket', 'clerk', 'localhost')},
	q{CALL idgen.grant_series('order', 'clerk', 'localhost')}
);
$clerk = $server->session('clerk');
like($clerk->error($ACME), qr/^1227: /, 'a grant can be revoked');
is($clerk->error(q{INSERT INTO tickets (tenant) VALUES ('shop')}), q{}, 'a trigger needs none');
is($clerk->error('INSERT INTO orders (n) VALUES (0)'), q{}, 'and a granted default draws');

is(findings(), q{}, 'the health check finds nothing in all this');
$sql->run("INSERT INTO orders VALUES ('ORD-$TODAY-9999990', 0)",
	q{INSERT INTO tickets VALUES ('', 99)});
is(
	findings(),
	'series_behind order, series_behind ticket',
	'it finds rows that are ahead of their series'
);
$sql->run($_->[3] =~ s/.* run //r)
  for grep { $_->[1] eq 'series_behind' } $server->call('health_check()');
is(findings(), q{}, 'and what it says to run mends that');

$sql->run(
	q{INSERT INTO idgen.series (name, format, gapless) VALUES ('bill', '{YYYY}-{n}', TRUE), ('memo', '{scope}/{n}', TRUE)},
	'CREATE TABLE bills (id INT PRIMARY KEY, firm CHAR(2), number VARCHAR(20), memo VARCHAR(20))',
	q{CREATE TRIGGER bill BEFORE INSERT ON bills FOR EACH ROW
		SET NEW.number = idgen.gapless_number('bill', NEW.firm, '2026-05-01'),
			NEW.memo = idgen.gapless_number('memo', LOWER(NEW.firm), NULL)},
	q{INSERT INTO bills (id, firm) VALUES (1, 'de'), (2, 'fr')}
);
is(join(q{ }, grep { /gaps (?:bill|memo)/ } @{ $server->findings }),
	q{}, 'a complete series has no gaps');
$sql->run(
	q{INSERT IGNORE INTO bills (id, firm) VALUES (1, 'de'), (1, 'de'), (3, 'de'), (2, 'fr'), (2, 'nl')}
);
is(
	join(q{ }, grep { /gaps (?:bill|memo)/ } @{ $server->findings }),
	'series_gaps bill series_gaps memo',
	'the check reports the numbers of rows that were discarded'
);
is(
	join(', ',
		map { "@{$_}" } $server->call(q{series_gaps('bill')}),
		$server->call(q{series_gaps('memo')})),
	'de 2026-01-01 2 3, fr 2026-01-01 2 2, nl 2026-01-01 1 1, de NULL 2 3, fr NULL 2 2, nl NULL 1 1',
	'and a procedure lists them'
);
$sql->run(
	q{INSERT INTO idgen.series (name, format, gapless) VALUES ('note', '{scope}-{n}', TRUE)},
	'CREATE TABLE notes (firm VARCHAR(9), number VARCHAR(20) UNIQUE)',
	q{CREATE TRIGGER note BEFORE INSERT ON notes FOR EACH ROW
		SET NEW.number = idgen.gapless_number('note', NEW.firm, NULL)},
	q{INSERT INTO notes (firm) VALUES ('a'), ('A'), (_utf8mb4 X'C3A1'), ('b')}
);
is(
	$sql->value('SELECT GROUP_CONCAT(RIGHT(number, 1) ORDER BY firm, RIGHT(number, 1)) FROM notes'),
	'1,2,3,1', 'scopes that differ only in case or accents share a counter'
);
is(join(q{ }, grep { / note$/ } @{ $server->findings }), q{}, 'as the check knows');
is(
	$sql->value(
			q{SELECT GROUP_CONCAT(x, '=', x) FROM (SELECT }
		  . gapless('note', 'c')
		  . ' AS x FROM numbers LIMIT 2) AS d'
	),
	'c-1=c-1,c-2=c-2',
	'a derived table with a LIMIT draws once a row'
);
$sql->run(q{UPDATE idgen.series SET closed_before = '2027-01-01' WHERE name = 'bill'});
like($sql->error(q{INSERT INTO bills (id, firm) VALUES (9, 'de')}),
	qr/closed/, 'a period is closed at once');

# Two sessions insert until the server is killed.
my $ledger = Idgen::Ledger->new;
$sql->run('DELETE FROM tickets', <<~'SQL');
	CREATE PROCEDURE churn() LOOP
		START TRANSACTION;
		INSERT INTO tickets (tenant) SELECT 'busy' FROM numbers LIMIT 3;
		IF RAND() < 0.3 THEN ROLLBACK; ELSE COMMIT; END IF;
	END LOOP
	SQL
$sql->run(q{INSERT INTO tickets (tenant) VALUES ('busy')});
$_->start('CALL churn()') for $one, $two;
$ledger->add($sql->draw(q{idgen_number('plain')}, 1000));
wait_until('there are many tickets', sub { $sql->value('SELECT COUNT(*) > 200 FROM tickets') });
$server->crash;
$sql = $server->start->sql;
$ledger->add($sql->draw(q{idgen_number('plain')}, 1000));
$ledger->is_rising('a series repeats nothing after kill -9');
$sql->run(q{INSERT INTO tickets (tenant) VALUES ('busy')});
is($sql->value('SELECT COUNT(*) = MAX(number) FROM tickets'), 1, 'and a gapless one has no gap');

my $dump = $server->dump_databases(qw(idgen test));
$ledger->add($sql->draw(q{idgen_number('plain')}, 20_000));
my $copy = Idgen::MySQL->new('copy');
$copy->client($dump);
$ledger->add($copy->sql->draw(q{idgen_number('plain')}, 20_000));
$ledger->is_unique('a restored dump jumps over what its origin has issued since');
$copy->sql->run(q{INSERT INTO tickets (tenant) VALUES ('busy')});
is($copy->sql->value('SELECT COUNT(*) = MAX(number) FROM tickets'),
	1, 'and its gapless counters match its rows');

$sql->run(
	q{CALL idgen.drop_series('ticket')},
	q{DELETE FROM idgen.leaf_alloc WHERE biz_tag = 'idgen_series:plain'},
	'DO idgen_refresh()'
);
is(
	findings(),
	'missing_sequence plain, missing_series ticket',
	'the check finds what a series has lost'
);
like(
	$sql->error(q{SELECT idgen_number('plain')}),
	qr/lost its counter/,
	'and it does not start over'
);

$sql->run('DROP TRIGGER idgen.series_is_created', 'ALTER TABLE bills DROP firm');
like(findings(), qr/invalid_series idgen.series/, 'or that a restore has left out a trigger');

done_testing();
