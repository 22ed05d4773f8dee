# A killed process loses no page cache, so no crash test can show that power loss is safe. This one
# replays the server's writes and syncs: each ID that it sent must lie below a limit synced by then.
use strict;
use warnings;

use Idgen::Steps qw(tag_column);
use Idgen::Test;
use List::Util              qw(any);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $START = 1 << 50;
my $trace = "$ENV{TESTDIR}/trace";
my $node  = new_node(
	'main',
	conf => { fsync      => 'on', wal_sync_method => 'fdatasync', wal_writer_delay => '10s' },
	disk => { DISK_TRACE => $trace }
);
$node->sql(
	"SELECT idgen_create_segment('ticket', $START, step => 1, max_step => 1, prefetch => 1),
		idgen_create_segment('order', 2 * $START, step => 10, max_step => 10)"
);

# No commit comes to the rescue.
my $session = $node->session;
my $count   = 0;
$session->run('BEGIN; SET LOCAL synchronous_commit = off');

sub draw
{
	my ($kind, $expression) = @_;
	$count++;
	return $session->value("SELECT '<$kind ' || $expression || '>'");
}

draw('segment', q{idgen_segment('ticket')}) for 1 .. 5;
draw('segment', q{(idgen_segment_reserve('ticket', 7)).last_id});
wait_until(
	'workers have fetched batches',
	sub {
		draw('segment', q{idgen_segment('order')}) for 1 .. 12;
		return tag_column($session, 'order', 'prefetches') >= 3;
	}
);

# For longer than one mark lasts.
my $until = $session->value(q{SELECT clock_timestamp() + '3.5 s'});
wait_until(
	'the first mark has passed',
	sub {
		draw('snowflake', 'idgen_snowflake()');
		return $session->value('SELECT clock_timestamp() > $1', $until) eq 't';
	}
);
$node->stop('immediate');

my (%pages, %limits, %file);

# Notes the values of the sequences in a WAL file's pages: 8 bytes, a log_cnt of 0, and is_called.
sub sync_wal
{
	my $wal = join q{}, map { $pages{$_} } sort keys %pages;
	$limits{ unpack 'q', $1 } = 1 while $wal =~ /(?=(.{8})\0{8}\x01)/gs;
	return;
}

sub write_wal
{
	my ($path, $bytes, $offset) = @_;
	for my $page (unpack '(a8192)*', $bytes)
	{
		$pages{ sprintf '%s %09d', $path, $offset } = substr $page, $offset ? 24 : 40;
		$offset += 8192;
	}
	return;
}

# The file's mark is durable once it has been written, synced and renamed, and its directory synced.
sub follow_mark_file
{
	my ($call, $path, $bytes) = @_;
	if ($call =~ /write/ && $path =~ /idgen[.]mark/)
	{
		%file = (durable => $file{durable}, written => $bytes =~ /^idgen 1 (\d+)/);
	}
	$file{synced}  = $file{written} if $call =~ /sync/   && $path =~ /idgen[.]mark[.]/;
	$file{renamed} = $file{synced}  if $call =~ /rename/ && $path =~ /idgen[.]mark$/;
	$file{durable} = $file{renamed} // $file{durable} if $call =~ /sync/ && $path =~ /pgdata$/;
	return;
}

my ($sent, %early) = (0);
my $records = slurp_file($trace);
while ($records =~ /\G(\w+)\t(.*)\t(\d+)\t(\d+)\n/g)
{
	my ($call, $path, $offset, $bytes) = ($1, $2, $3, substr $records, pos $records, $4);
	pos($records) += length $bytes;
	if ($path =~ m{/pg_wal/[[:xdigit:]]{24}$})
	{
		sync_wal()                        if $call eq 'sync';
		write_wal($path, $bytes, $offset) if $call eq 'write';
	}
	follow_mark_file($call, $path, $bytes);

	my ($kind, $id) = $call eq 'send' ? $bytes =~ /<(\w+) (\d+)>/ : () or next;
	my $reach = $kind eq 'segment' ? 100 : 60_000 << 22;
	$sent++;
	push @{ $early{$kind} }, $id if !any { $_ >= $id && $_ < $id + $reach } keys %limits;
	push @{ $early{file} },  $id if $kind eq 'snowflake' && $id > ($file{durable} // 0);
}

is($sent, $count, 'the trace shows every ID that was returned');
is_deeply($early{segment},   undef, 'no segment left before its batch was synced to WAL');
is_deeply($early{snowflake}, undef, 'no snowflake left before the database\'s mark was');
is_deeply($early{file},      undef, 'nor before the server\'s mark and its directory were synced');

done_testing();
