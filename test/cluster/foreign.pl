# Roles that may call nextval or setval on idgen's sequences can waste little, and stop nobody else.
use strict;
use warnings;

use Idgen::Steps qw(await_blocked fails succeeds);
use Idgen::Test;
use Test::More;

my $node = new_node('main', conf => { 'idgen.node_id' => 1 });
$node->sql(<<~'SQL');
    CREATE ROLE app LOGIN;
    CREATE ROLE writer LOGIN IN ROLE pg_write_all_data;
    CREATE DATABASE other;
    SELECT idgen_create_segment('t', max_value => 2147483647), idgen_grant_segment('t', 'app');
    SQL
$node->sql('CREATE EXTENSION idgen', 'other');
my ($admin, $app, $writer) = map { $node->session(user => $_) } qw(postgres app writer);

sub nextval_of
{
	my ($tag) = @_;
	return
	  q{nextval('idgen_private.}
	  . $admin->value("SELECT idgen_private.sequence_name('$tag')") . q{')};
}

my ($ledger, $nextval) = (new_ledger(), nextval_of('t'));
$ledger->add(map { $app->value("SELECT $_") } q{idgen_segment('t')}, $nextval) for 1 .. 300;
$ledger->is_rising('draws and nextval on the tag\'s sequence take turns');
cmp_ok($ledger->highest, '<', 1000 + 300 * 40, 'with small gaps');

my $SNOWFLAKE = 'SELECT idgen_snowflake()';
my $LEAD      = q{SELECT idgen_snowflake_time(idgen_snowflake()) < now() + '1 minute'};
my $MARK      = q{'idgen_private.snowflake_mark'};

# A lock on the layout holds a reservation between its read of the mark and its write.
$admin->run('BEGIN; ALTER SEQUENCE idgen_private.snowflake_layout RENAME TO held');
$app->start($SNOWFLAKE);
ok(await_blocked($node->session, $app), 'a reservation has read the mark');
my $restored = $writer->value("SELECT setval($MARK, idgen_snowflake_floor(now() + '20 s'))");
$admin->run('ROLLBACK');
cmp_ok(($app->finish)[0], '>', $restored, 'and does not undo a setval that comes before its write');

my $error;
for my $far ('9223372036854775807', q{idgen_snowflake_floor('2079-01-01')})
{
	$admin->run($SNOWFLAKE);
	$writer->run("SELECT setval($MARK, $far)");
	$error = $app->error($SNOWFLAKE);
	fails($error, '55000', qr/too far in the future/, "a mark of $far stops its database");
	is($node->sql($LEAD, 'other'), 't', 'but neither stops nor moves the others');
	$node->restart;
	($admin, $app, $writer) = map { $node->session(user => $_) } qw(postgres app writer);
	fails($app->error($SNOWFLAKE), '55000', qr/too far/, 'also after a restart');
	is($node->sql($LEAD, 'other'), 't', 'for both');
	$writer->run($error->{hint} =~ /(SELECT setval.*?\))/);
	is($app->value($LEAD), 't', 'the hint undoes it');
}

# A tool that copies sequences adds a margin to each.
$admin->run(q{SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '1 hour'))});
my $last = $admin->value($SNOWFLAKE);
$admin->run(
	q{SELECT setval(format('%I.%I', schemaname, sequencename), last_value + 1000000)
	FROM pg_sequences WHERE schemaname = 'idgen_private'}
);
cmp_ok($admin->value($SNOWFLAKE), '>', $last, 'a margin on every sequence does no harm');

my $wanted = $writer->value("SELECT setval($MARK, idgen_snowflake_floor('2070-01-01'))");
$admin->run($error->{hint} =~ /(SELECT idgen_advance.*mark),/);
cmp_ok($app->value($SNOWFLAKE), '>', $wanted, 'a superuser can accept a far mark');
$node->restart;
succeeds($node->session->error($SNOWFLAKE), 'for good');

done_testing();
