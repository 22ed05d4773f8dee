# A real exporter runs the queries against a real server, and Prometheus's own evaluator runs the
# alerts on what it scraped: none fires on a healthy server, and each fires on its fault.
use strict;
use warnings;

use Cwd qw(getcwd);
use HTTP::Tiny;
use Idgen::Test;
use IPC::Run qw(run start);
use JSON::PP qw(encode_json);
use PostgreSQL::Test::Utils;
use Test::More;

my $QUERIES = 'docs/prometheus/queries.yaml';
my $ALERTS  = getcwd . '/docs/prometheus/alerts.yaml';

my $node = new_node(
	'main',
	clock => 0,
	conf  => { 'idgen.node_id' => 5, 'idgen.failover_margin' => 1_000_000 }
);
$node->sql(
	q{CREATE ROLE exporter LOGIN IN ROLE pg_monitor;
	SELECT idgen_create_segment('order'), idgen_create_segment('not "yet" used');
	SELECT idgen_segment('order'), idgen_snowflake()}
);

# Returns { series => value } from a new exporter, so that nothing is cached.
sub scrape
{
	my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
	local $ENV{DATA_SOURCE_NAME} = $node->connstr('postgres') . ' user=exporter';
	my $exporter = start(
		[
			'prometheus-postgres-exporter', "--web.listen-address=$address",
			"--extend.query-path=$QUERIES", '--disable-default-metrics',
			'--disable-settings-metrics'
		]
	);
	my $http = HTTP::Tiny->new(no_proxy => '127.0.0.1');
	my $page = eval {
		wait_until(
			'the exporter answers',
			sub {
				my $reply = $http->get("http://$address/metrics");
				$reply->{success} && $reply->{content};
			}
		);
	};
	$exporter->kill_kill;
	ok(scalar($page =~ /^pg_exporter_last_scrape_error 0$/m), 'the queries run');
	return { $page =~ /^(idgen_.*) (\S+)$/mg };
}

sub series_named
{
	my ($scrape, $name) = @_;
	my ($series) = grep { /^$name\{/ && !/yet/ } keys %{$scrape};
	return $series // die "$name was not scraped\n";
}

# Checks which alerts fire at the end of two hours. Each server is { series => promtool's values },
# with a sample for each minute.
sub alerts_are
{
	my ($name, $expected, @servers) = @_;
	my @input;
	for my $server (0 .. $#servers)
	{
		push @input,
		  { series => s/\{/{job="fleet",instance="$server",/r, values => $servers[$server]{$_} }
		  for keys %{ $servers[$server] };
	}
	my $firing = {
		expr        => 'group by (alertname) (ALERTS{alertstate="firing"})',
		eval_time   => '2h',
		exp_samples => [ map { +{ labels => qq({alertname="$_"}), value => 1 } } @{$expected} ],
	};
	my $file = PostgreSQL::Test::Utils::tempdir . '/test.json';
	append_to_file(
		$file,
		encode_json(
			{
				rule_files => [$ALERTS],
				tests      =>
				  [ { interval => '1m', input_series => \@input, promql_expr_test => [$firing] } ]
			}
		)
	);
	my $report;
	ok(run([ qw(promtool test rules), $file ], '>&', \$report), $name) or diag($report);
	return;
}

# One scrape for 115 minutes, then another. A number that is missing (NaN) is left out.
sub history
{
	my ($before, $after) = @_;
	$after //= $before;
	return {
		map  { $_ => sprintf '%f+0x115 %f+0x5', $before->{$_}, $after->{$_} }
		grep { ($before->{$_} // 'NaN') ne 'NaN' && $after->{$_} ne 'NaN' } keys %{$after}
	};
}

my $healthy = scrape();
is($healthy->{ series_named($healthy, 'idgen_status_node_id') }, 5, 'the node id is exported');
is(
	$healthy->{ series_named($healthy, 'idgen_segment_reserved') },
	$node->sql(q{SELECT max_id FROM idgen_segments WHERE tag = 'order'}),
	"and a tag's largest reserved ID"
);

alerts_are('a healthy server raises no alert', [], history($healthy));
alerts_are('two servers with one node id', ['IdgenNodeIdShared'], (history($healthy)) x 2);
alerts_are('two servers with different node ids',
	[], history($healthy), { series_named($healthy, 'idgen_status_node_id') => '6+0x120' });

# These take hours or a coordinator to bring about, so one scraped series is given new values.
for (
	[ IdgenStandbyNearMargin  => idgen_status_margin_overruns     => '0+5x120' ],
	[ IdgenTagRunningOut      => idgen_segment_ids_left           => '1000000-100x120' ],
	[ IdgenCallsStalling      => idgen_segment_stall_seconds      => '0+3x120' ],
	[ IdgenReservationFailing => idgen_segment_failing            => '1+0x120' ],
	[ IdgenCoordinatorFailing => idgen_status_coordinator_failing => '1+0x120' ],
  )
{
	my ($alert, $metric, $values) = @{$_};
	alerts_are("$metric raises $alert",
		[$alert], { %{ history($healthy) }, series_named($healthy, $metric) => $values });
}

$node->set_clock(-60);
$node->sql('SELECT idgen_snowflake()');
$node->set_clock(0);
my $stepped = scrape();
alerts_are('a step back of the clock', ['IdgenClockStepped'], history($healthy, $stepped));

$node->sql(
	q{CREATE TABLE orders (no bigint PRIMARY KEY DEFAULT idgen_segment('order'));
	INSERT INTO orders VALUES (1000000000)}
);
alerts_are('a tag behind its column', ['IdgenCheckFindsErrors'], history($stepped, scrape()));

$node->sql(
	q{DROP TABLE orders; CHECKPOINT; SELECT pg_create_physical_replication_slot('gone', true);
	SELECT idgen_segment_reserve('order', 700000)}
);
alerts_are('a slot that is near the margin', ['IdgenStandbyNearMargin'], history(scrape()));
$node->sql(q{SELECT idgen_segment_reserve('order', 700000)});
alerts_are('and beyond it', [qw(IdgenStandbyBeyondMargin IdgenCheckFindsErrors)],
	history(scrape()));

done_testing();
