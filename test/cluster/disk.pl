# A full disk or a damaged mark is a clear error, never a fresh start.
use strict;
use warnings;

use Idgen::Steps qw(await_no_worker fails succeeds);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $full = "$ENV{TESTDIR}/full";
my $node = new_node(
	'main',
	conf => { wal_writer_delay => '10s', autovacuum => 'off' },
	disk => { DISK_FULL        => $full }
);
my $session = $node->session;
my $ledger  = new_ledger();
my $file    = $node->data_dir . '/idgen.mark';
my $DRAW    = 'SELECT idgen_snowflake()';
my $TICKET  = q{SELECT idgen_segment('ticket')};

# IDs from the future make a fresh start show at once.
$session->run(
	q{SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1),
		idgen_advance_snowflake(idgen_snowflake_floor(now() + '1 hour'))}
);
$ledger->add($session->draw('idgen_snowflake()', 100));
await_no_worker($session);

sub fill_disk_for
{
	my ($path) = @_;
	symlink $path, $full or BAIL_OUT("could not create $full: $!");
	return;
}

my $mark = slurp_file($file);
fill_disk_for('idgen.mark');
my $error =
  $session->error('SELECT count(idgen_snowflake()) FROM (SELECT generate_series(1, 1e8::int)) n');
fails($error, '53100', qr/idgen[.]mark/, 'on a full disk snowflakes stop at the mark');
$ledger->add($session->value('SELECT idgen_last_snowflake()'));
cmp_ok($ledger->highest, '<=', (split q{ }, $mark)[2], 'and none has passed it');
fails($node->session->error($DRAW), '53100', qr/space/, 'the next caller fails too');
is(slurp_file($file), $mark, 'the old mark is whole');
succeeds($session->error('SELECT idgen_uuid()'), 'UUIDs need no disk');
unlink $full;
$ledger->add($session->draw('idgen_snowflake()', 100));
$ledger->is_rising('with room again, snowflakes go on');

# PostgreSQL stops when it cannot write WAL.
my $tickets = new_ledger();
$tickets->add($session->value($TICKET));
await_no_worker($session);
$session->run('BEGIN');
fill_disk_for('pg_wal');
like($session->error($TICKET)->{message}, qr/could not write/,
	'no ID is returned when WAL is full');
wait_until('the server stops', sub { !-e $node->data_dir . '/postmaster.pid' });
$node->stop('immediate', fail_ok => 1);
unlink $full;

$mark = slurp_file($file);
$node->start;
$tickets->add($node->sql($TICKET));
$tickets->is_rising('and tags go on after recovery');

my %damage = (
	'empty'             => q{},
	'cut short'         => substr($mark, 0, 20),
	'zeroed'            => "\0" x length $mark,
	'off by one digit'  => $mark =~ s/^(idgen 1 \d)(\d)/$1 . ($2 + 9) % 10/er,
	'of a later format' => $mark =~ s/^idgen 1/idgen 2/r,
);
for my $how (sort keys %damage)
{
	unlink $file;
	append_to_file($file, $damage{$how});
	fails($node->session->error($DRAW),
		'XX001', qr/idgen[.]mark/, "a mark file that is $how is an error");
	is(slurp_file($file), $damage{$how}, 'and is left as it is');
}
succeeds($node->session->error("$TICKET, idgen_uuid()"), 'tags and UUIDs do not need the file');

unlink $file;
append_to_file($file, $mark);
chmod 0, $file;
fails($node->session->error($DRAW), '42501', qr/idgen[.]mark/, 'an unreadable file is an error');

unlink $file;
append_to_file("$file.tmp", 'left by a crash ' x 20);
$ledger->add($node->session->draw('idgen_snowflake()', 100));
$node->restart;
$ledger->add($node->session->draw('idgen_snowflake()', 100));
$ledger->is_rising('once the file is removed, the database\'s mark keeps snowflakes rising');

done_testing();
