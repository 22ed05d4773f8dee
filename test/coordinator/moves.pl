# A standby that has missed a change of shared_as would draw from the tag's old counter.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(new_member);
use Idgen::Test;
use Test::More;

my %CHANGES = (
	joins  => q{SELECT idgen_alter_segment('joins', shared_as => 'joined')},
	leaves => q{SELECT idgen_unshare_segment('leaves')},
	moves  => q{SELECT idgen_alter_segment('moves', shared_as => 'moved')},
);

my $REPORTS = q{SELECT count(*) FROM idgen_check() WHERE code = 'standby_beyond_margin'};

my $redis   = Idgen::Coordinator->new('redis');
my $primary = new_member('primary', $redis->url, on_standby_lag => 'wait', max_workers => 0);
$primary->sql(
	q{SELECT idgen_create_segment(t, step => 10, max_step => 10, prefetch => 1, shared_as => nullif(t, 'joins'))
	FROM unnest('{joins,leaves,moves,warned}'::text[]) t;
	SELECT idgen_segment(tag) FROM idgen_segments;
	SELECT pg_create_physical_replication_slot('standby')}
);
my $standby = $primary->new_standby('standby', conf => { primary_slot_name => 'standby' });
my $session = $primary->session;

sub send_standby_away
{
	$primary->wait_for_catchup($standby, 'flush', $primary->lsn('flush'));
	$standby->stop;
	return;
}

sub waits_for_standby
{
	my ($sql, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$session->run(q{SET statement_timeout = '500ms'});
	my $error = $session->error($sql);
	$session->run('RESET statement_timeout');
	return is($error && $error->{sqlstate}, '57014', $name);
}

for my $tag (sort keys %CHANGES)
{
	send_standby_away();
	waits_for_standby($CHANGES{$tag}, "a tag that $tag waits for a standby that is away");
	$standby->start;

	# The standby gets the change and a reservation, but not the commit.
	$session->run("BEGIN; $CHANGES{$tag}; SELECT idgen_segment('$tag')");
	send_standby_away();
	$session->run('COMMIT');
	waits_for_standby(
		"SELECT idgen_segment('$tag') FROM generate_series(1, 20)",
		'and so does its next reservation, for one that lacks the commit'
	);
	$standby->start;
	is(scalar(() = $session->draw("idgen_segment('$tag')", 20)), 20, 'until that is back');
}

send_standby_away();
is(scalar(() = $session->draw(q{idgen_segment('moves')}, 50)),
	50, 'after that a shared tag waits for no standby');

$primary->reconfigure('idgen.on_standby_lag' => 'warn');
$session = $primary->session;
$session->run(q{SELECT idgen_alter_segment('warned', shared_as => 'elsewhere')});
is($session->value('SELECT margin_overruns FROM idgen_status'),
	1, 'by default the change is counted');
$session->run(q{SELECT idgen_segment('warned')});
is($session->value($REPORTS), 1, 'and the health check reports the standby');
$standby->start;
wait_until('the report ends', sub { $session->value($REPORTS) == 0 });

done_testing();
