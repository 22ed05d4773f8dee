# pg_upgrade loses the timelines, but not the jump that a promotion or a copy calls for.
use strict;
use warnings;

use Idgen::Test;
use Test::More;

my $MARGIN  = 1_000_000;
my %OPTIONS = (initdb => ['--data-checksums'], conf => { 'idgen.node_id' => '8-11' });
my @CALLS   = (q{idgen_segment('order')}, q{idgen_nextval('orders_id_seq')});

sub origin
{
	my ($name) = @_;
	my $node = new_node($name, %OPTIONS);
	$node->sql(
		q{SELECT idgen_create_segment('order', step => 10, max_step => 10);
		CREATE TABLE orders (id bigserial);
		ALTER TABLE orders ALTER id SET DEFAULT idgen_nextval('orders_id_seq')}
	);
	return $node;
}

# The last ID of each counter.
sub draw
{
	my ($node, $count) = @_;
	return map { ($node->session->draw($_, $count))[-1] } @CALLS;
}

sub upgraded
{
	my ($old) = @_;
	my $new = new_node($old->name . '-new', %OPTIONS, version => 18, start => 0);
	$old->stop;
	chdir $new->basedir or BAIL_OUT("could not enter the new server's directory: $!");
	$new->command_ok(
		[
			'pg_upgrade', '--no-sync',
			'--old-datadir' => $old->data_dir,
			'--new-datadir' => $new->data_dir,
			'--old-bindir'  => $old->config_data('--bindir'),
			'--new-bindir'  => $new->config_data('--bindir'),
			'--old-port'    => $old->port,
			'--new-port'    => $new->port,
			'--socketdir'   => $new->host,
		],
		'pg_upgrade of ' . $old->name . ' completes'
	);
	chdir $ENV{TMPDIR} or BAIL_OUT("could not leave it: $!");
	$new->start;
	return $new;
}

# Checks that each counter goes on above $last, and how far it has jumped.
sub jumps
{
	my ($node, $size, $name, @last) = @_;
	my @next = draw($node, 1);
	for my $index (keys @CALLS)
	{
		my $margins = int($next[$index] / $MARGIN);
		cmp_ok($next[$index], '>', $last[$index], "$name: $CALLS[$index] goes on");
		is($margins > 20 ? 'far' : $margins, $size, "$name: after a jump of $size");
	}
	return @next;
}

my $primary = origin('primary');
my $standby = $primary->new_standby('standby');
$primary->wait_for('SELECT count(flush_lsn) = 1 FROM pg_stat_replication');
draw($primary, 1);
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
$standby->stop;
my @last = draw($primary, 5000);
$primary->crash;
$standby->start;
$standby->promote;

my $new = upgraded($standby);
@last = jumps($new, 'far', 'promoted and never drawn from', @last);
$new->restart;
jumps($new, 'far', 'after a restart', @last);
$new->stop;

my $origin = origin('origin');
my $copy   = $origin->new_clone('copy');
@last = draw($origin, 5000);
jumps(upgraded($copy), 'far', 'a base backup that never drew', @last);

my $successor = $origin->new_standby('successor');
@last = draw($origin, 5000);
$origin->wait_for_catchup($successor, 'flush', $origin->lsn('flush'));
$origin->stop;
$successor->promote;
jumps(upgraded($successor), 1, 'a planned switchover', @last);
$origin->start;
jumps(upgraded($origin), 0, 'a primary that has had standbys', @last);

done_testing();
