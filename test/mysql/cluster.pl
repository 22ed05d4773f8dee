# Three primaries of Galera or of Group Replication, with no setting of idgen's.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb);
use Idgen::MySQL::Cluster;
use Idgen::Wait qw(wait_until);
use List::Util  qw(min uniq);
use Test::More;
use Time::HiRes qw(sleep);

my $ORDER = q{idgen_segment('order')};

my $cluster = Idgen::MySQL::Cluster->new(3);
my @members = my ($one, $two, $three) = $cluster->members;
my %ledgers = map { ($_ => Idgen::Ledger->new) } 'idgen_snowflake()', $ORDER,
  q{idgen_number('invoice')};

sub draw_on
{
	my ($count, @which) = @_;
	for my $call (sort keys %ledgers)
	{
		my @sessions = map { $_->session } @which;
		$_->start_drawing($call, $count) for @sessions;
		$ledgers{$call}->add(map { $_->finish } @sessions);
	}
	return;
}

sub holds
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$ledgers{$_}->is_unique("$name: no $_ is repeated") for sort keys %ledgers;
	return cmp_ok($ledgers{$ORDER}->highest, '<', 2_000_000, "$name: and the tag has not jumped");
}

$one->create_tag('order', step => 100, max_step => 1000);
$two->sql->run(q{INSERT INTO idgen.series (name, format) VALUES ('invoice', '{n}')});
$cluster->catch_up($_) for @members;
draw_on(50_000, @members);
holds('at once on all members');
is(scalar(uniq map { $_->status('node_id') } @members), 3, 'each has a node id of its own');
is_deeply([ map { $_->status('node_source') } @members ], [ ('cluster') x 3 ], 'from the cluster');
is_deeply([ grep { !/^frequent_stalls/ } @{ $three->findings } ], [], 'the check finds nothing');

$one->sql->run('CREATE TABLE posts (id INT AUTO_INCREMENT PRIMARY KEY, n INT)',
	'INSERT INTO posts (n) VALUES (1), (2)');
$one->adopt('posts', 'id', 'segment', 'post');
$cluster->catch_up($_) for @members;
for my $turn (1 .. 100)
{
	$_->sql->run("INSERT INTO posts (n) VALUES ($turn), ($turn)") for @members;
}
my ($rows, $top) = $cluster->catch_up($one)->sql->row('SELECT COUNT(*), MAX(id) FROM posts');
is($rows, 602, 'an adopted table takes rows on every member');
cmp_ok($top,                 '<', 20_000, 'with small gaps');
cmp_ok($one->max_id('post'), '>', $top,   'from its tag');

$one->sql->run(q{SELECT idgen_advance_segment('order', 1000000)});
cmp_ok(min($two->sql->draw($ORDER, 10)), '>', 1_000_000, "an advance voids the others' batches");

my $taken = $two->status('node_id');
$one->configure(node_id => $taken);
wait_until('the other member moves', sub { $two->status('node_id') != $taken });
draw_on(1000, @members);
is($one->status('node_id'), $taken, 'a node id that is set is obeyed, and its holder gets another');
$one->configure(node_id => 'DEFAULT');

# Galera's commits wait for a member that stands still.
$three->{daemon}->signal('STOP');
my $slow = $one->session->start(q{SELECT idgen_segment_reserve('order', 5000)});
sleep 1.3;
$three->{daemon}->signal('CONT');
is($slow->finish_error, q{}, 'a reservation may be slow');

$cluster->isolate(
	$three,
	sub {
		draw_on(1000, $one, $two);
		like(
			wait_until('it stops', sub { $three->session->error('DO idgen_snowflake()') }),
			qr/cut off|not yet prepared/,
			'a member that is cut off stops'
		);
	}
);
draw_on(1000, @members);
$cluster->rejoin($cluster->await_drop($two->crash), is_mariadb);
draw_on(1000, $two);
draw_on(1000, @members);
holds('after a partition and a state transfer');

$_->stop for @members;
my $copy = Idgen::MySQL::Cluster->new(1, origin => $three);
$cluster->bootstrap($three);
$cluster->rejoin($one);
draw_on(1000, $one);
draw_on(1000, $one, $three);
holds('after a restart of the whole cluster');

draw_on(5000, $copy->members, $three);
$ledgers{$_}->is_unique("a cluster that starts from a copy repeats no $_") for sort keys %ledgers;

# The first member has drawn nothing since the dump, so only the cluster's table tells it.
$one->create_tag('late', step => 10, max_step => 10, prefetch => 1);
my $late = Idgen::Ledger->new;
$late->add($one->sql->draw(q{idgen_segment('late')}, 10));
my $dump = $one->dump_databases('idgen');
my $BEAT = q{SELECT beat FROM idgen.cluster_member WHERE `member` = ''};
for (1 .. 3)
{
	my $beat = $cluster->catch_up($one)->sql->value($BEAT);
	$late->add($cluster->catch_up($three)->sql->draw(q{idgen_segment('late')}, 100));
	wait_until('the beat rises', sub { $one->sql->value($BEAT) > $beat });
}
$one->client($dump);
$late->add($one->sql->draw(q{idgen_segment('late')}, 300));
$late->is_unique('nor does one into which a dump is restored');

$dump = $one->dump_databases(qw(idgen --tables leaf_alloc));
$late->add($cluster->catch_up($three)->sql->draw(q{idgen_segment('late')}, 300));
$one->client($dump, 'idgen');
$late->add($one->sql->draw(q{idgen_segment('late')}, 300));
$late->is_unique('nor one into which only the tags are restored');

# The member that has left first starts the cluster again, and on Galera the last one joins it.
draw_on(10, $one, $three);
$one->stop;
draw_on(5000, $three);
$three->stop;
unlink $one->directory . '/data/grastate.dat';
$cluster->bootstrap($one);
$cluster->rejoin($three) if is_mariadb;
draw_on(5000, is_mariadb ? $three : (), $one);
$ledgers{$ORDER}->is_unique('nor one that is started from a member that lacks reservations');

# Only the primary of such a group can write, and so it gives the others their node ids.
if (!is_mariadb)
{
	$_->crash for $one, $copy->members;
	$cluster = Idgen::MySQL::Cluster->new(2, single_primary => 1);
	@members = ($one, $two) = $cluster->members;
	%ledgers = map { ($_ => Idgen::Ledger->new) } 'idgen_snowflake()', $ORDER;
	$one->create_tag('order');
	wait_until('the secondary has an id', sub { $two->status('node_source') eq 'cluster' });
	draw_on(5000, $one);
	$ledgers{'idgen_snowflake()'}->add($two->sql->draw('idgen_snowflake()', 5000));
	isnt($one->status('node_id'), $two->status('node_id'), 'a secondary has a node id of its own');

	$cluster->catch_up($two);
	$one->stop;
	wait_until('it takes over', sub { !$two->sql->value('SELECT @@read_only') });
	draw_on(5000, $two);
	holds('after a change of the primary');
}

done_testing();
