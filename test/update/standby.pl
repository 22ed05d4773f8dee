# A standby on the other release draws snowflakes, and takes over with no repeat, in both directions.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Test::More;
use Update::Host qw(new_version);
use Update::Load qw(all_unique create_events keep_writing manual_step new_writer);

my $UPDATE = manual_step(qr/ALTER EXTENSION/);
my $READ   = 'SELECT idgen_snowflake() FROM generate_series(1, 20)';

# Returns the new primary, and the writers of both.
sub fail_over
{
	my ($name, $upgraded) = @_;
	my %host    = map { $_ => Update::Host->new } qw(primary standby);
	my $primary = $host{primary}->node("$name-primary", conf => { 'idgen.node_id' => 1 });
	create_events($primary);
	my $standby = $host{standby}
	  ->standby_of($primary, "$name-standby", synchronous => 1, conf => { 'idgen.node_id' => 2 });
	$host{$upgraded}->install_new;
	$primary->restart if $upgraded eq 'primary';
	my $first  = new_writer($primary);
	my $reader = new_writer($standby, $READ);
	keep_writing($first, $reader);
	$first->stop;
	$primary->crash;
	$standby->promote;
	my $next = new_writer($standby);
	keep_writing($next, $reader);
	return ($standby, $host{standby}, $reader, $first, $next);
}

for my $upgraded (qw(standby primary))
{
	my ($node, $host, $reader, @writers) = fail_over("new-$upgraded", $upgraded);
	if ($upgraded eq 'primary')
	{
		$host->install_new;
		$_->stop for $reader, $writers[-1];
		$node->restart;
		push @writers, new_writer($node);
	}
	my $admin = $node->session;
	succeeds($admin->error($UPDATE), "a new $upgraded: the promoted server is updated");
	keep_writing($writers[-1]);
	all_unique("a new $upgraded, with the standby's snowflakes", [ $reader, @writers ], 0);
	all_unique("a new $upgraded", \@writers, 1, 2);
	$node->stop;
}

# The manual's order, and what happens to a standby that is left out of it.
my %host    = map { $_ => Update::Host->new } qw(primary standby forgotten);
my $primary = $host{primary}->node('primary', conf => { 'idgen.node_id' => 1 });
create_events($primary);
my $standby = $host{standby}->standby_of($primary, 'standby', conf => { 'idgen.node_id' => 2 });
my $forgotten =
  $host{forgotten}->standby_of($primary, 'forgotten', conf => { 'idgen.node_id' => 3 });
$host{$_}->install_new for qw(standby primary);
$_->restart for $standby, $primary;
my @writers = (new_writer($primary), new_writer($standby, $READ));
$primary->sql($UPDATE);
$primary->wait_for_catchup($_, 'replay', $primary->lsn('flush')) for $standby, $forgotten;
keep_writing(@writers);
all_unique('the update reaches a standby that draws', \@writers, 0);

my $new = new_version();
fails($forgotten->session->error($READ),
	'55000', qr/\Q$new\E/, 'a standby with the old library then refuses to draw');
$host{forgotten}->install_new;
$forgotten->restart;
succeeds($forgotten->session->error($READ), 'until it has the new one');

done_testing();
