# What the release left behind opens: its dumps, its exports and its records at each coordinator.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Coordinator;
use Idgen::Fleet qw(node_of);
use Idgen::Steps qw(fails);
use Idgen::Test;
use Test::More;
use Update::Host qw(output_of);
use Update::Load qw(all_unique create_events keep_writing new_writer);

my $TAGS = q{SELECT tag, start, increment, step, max_step, prefetch, max_value
	FROM idgen_segments ORDER BY tag};
my $DRAW = q{SELECT idgen_snowflake(), idgen_segment('it''s 发票')};
my $MASK = q{SELECT idgen_mask(12345, 'shop')};

my $host = Update::Host->new;
my ($old, $new) = ($host->node('old'), new_node('new'));
$_->sql('CREATE ROLE clerk LOGIN; CREATE ROLE stranger LOGIN') for $old, $new;

# IDs from the future show that the mark is carried, and not only the clock trusted.
$old->sql(
	q{SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '1 hour')),
		idgen_create_segment('it''s 发票', start => 2, increment => 2, step => 10, prefetch => 0.5),
		idgen_create_segment('unused', start => 50, max_value => 999),
		idgen_grant_segment('it''s 发票', 'clerk'), idgen_create_mask_key('shop')}
);
my ($last) = $old->session->rows($DRAW);
my $export = $old->sql('SELECT idgen_export_state()');

sub opens
{
	my ($database, $has_keys, $restore) = @_;
	$new->sql("CREATE DATABASE $database; SELECT idgen_reset_snowflake()");
	$restore->($new->connstr($database));
	my ($next) = $new->session(dbname => $database, user => 'clerk')->rows($DRAW);
	is($new->sql($TAGS, $database), $old->sql($TAGS), "$database: tags have their settings");
	cmp_ok($next->[0], '>', $last->[0], "$database: snowflakes go on");
	cmp_ok($next->[1], '>', $last->[1], "$database: a tag goes on, for its grantee");
	fails($new->session(dbname => $database, user => 'stranger')->error($DRAW),
		'42501', qr/./, "$database: and for nobody else");
	is($new->sql($MASK, $database), $old->sql($MASK), "$database: a key masks alike") if $has_keys;
	return;
}

my $file = $old->basedir . '/dump';
for my $case (
	[ plain   => ['--format=plain'],  [qw(psql -Xq --set=ON_ERROR_STOP=1 --file)] ],
	[ inserts => ['--inserts'],       [qw(psql -Xq --set=ON_ERROR_STOP=1 --file)] ],
	[ custom  => ['--format=custom'], [qw(pg_restore --exit-on-error --jobs=2)] ]
  )
{
	my ($name, $dump, $restore) = @{$case};
	output_of(qw(pg_dump --no-sync --file), $file, @{$dump}, $old->connstr('postgres'));
	opens($name, 1, sub { output_of(@{$restore}, $file, '--dbname', @_) });
}
opens(
	'imported',
	0,
	sub {
		my $session = $new->session(dbname => 'imported');
		$session->run('CREATE EXTENSION idgen');
		$session->run('SELECT idgen_import_state($1)', $export);
		$session->run(q{SELECT idgen_grant_segment('it''s 发票', 'clerk')});
	}
);
$_->stop for $old, $new;

# A fleet is upgraded one server at a time, on each coordinator that the release has.
for my $kind (qw(postgresql redis zookeeper))
{
	my $coordinator = Idgen::Coordinator->new($kind);
	my %conf        = (conf => { 'idgen.coordinator' => $coordinator->url });
	my $moving      = Update::Host->new;
	my @nodes       = ($host->node("$kind-stays", %conf), $moving->node("$kind-moves", %conf));
	create_events($_, 'events') for @nodes;
	my @writers = map { new_writer($_) } @nodes;
	my $node_id = node_of($nodes[1]);

	$writers[1]->stop;
	$nodes[1]->stop;
	$moving->install_new;
	$nodes[1]->start;
	$nodes[1]->sql('ALTER EXTENSION idgen UPDATE');
	is(node_of($nodes[1]), $node_id, "$kind: an upgraded server has its node id again");

	push @nodes, new_node("$kind-joins", %conf);
	create_events($nodes[2], 'events');
	push @writers, map { new_writer($_) } @nodes[ 1, 2 ];
	keep_writing(@writers[ 0, 2, 3 ]);

	# And the release reads what the new one writes.
	push @nodes, $host->node("$kind-late", %conf);
	create_events($nodes[3], 'events');
	push @writers, new_writer($nodes[3]);
	my %ids = map { node_of($_) => 1 } @nodes;
	is(keys %ids, 4, "$kind: servers of both releases lease different node ids");
	all_unique($kind, \@writers, 0, 2);
	$_->stop for @nodes;
	$coordinator->stop;
}

done_testing();
