# A real exporter runs the queries against a real server, and Prometheus's own evaluator runs the
# alerts on what it scraped: none fires on a healthy server, and each fires on its fault.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Cwd qw(getcwd);
use HTTP::Tiny;
use Idgen::Daemon;
use Idgen::MySQL qw(listening);
use IPC::Run     qw(run);
use JSON::PP     qw(encode_json);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $DOCS = getcwd . '/docs/prometheus';
my $server =
  Idgen::MySQL->new('main', clock => 0, settings => { node_id => 5 }, options => {listening});
my $files = 0;
my $sql   = $server->sql->run(
	q{CREATE USER exporter@'127.0.0.1'},
	q{GRANT SELECT ON idgen.segments TO exporter@'127.0.0.1'},
	q{GRANT EXECUTE ON PROCEDURE idgen.health_counts TO exporter@'127.0.0.1'}
);
$server->create_tag('order', max_value => 1_000_000);
$server->create_tag('not "yet" used');
$sql->run(q{DO idgen_segment('order'), idgen_snowflake()});

sub file_with
{
	my ($text) = @_;
	my $file = $server->directory . '/file' . $files++;
	append_to_file($file, $text);
	return $file;
}

# Returns { series => value } from a new exporter, so that nothing is cached.
sub scrape
{
	my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
	my $config =
	  file_with(slurp_file("$DOCS/mysql-queries.yaml") =~ s/:3306/:$server->{options}{port}/gr =~
		  s/:PASSWORD//gr);
	my $exporter = Idgen::Daemon->new(
		'exporter',             'prometheus-sql-exporter',
		"-config.file=$config", "-web.listen-address=$address"
	);
	my $http = HTTP::Tiny->new(no_proxy => '127.0.0.1');
	my $page = $exporter->await(
		sub {
			my $text = $http->get("http://$address/metrics")->{content};
			return (3 == grep { $text =~ /^sql_idgen_$_[{]/m } qw(status segment check)) && $text;
		}
	);
	$exporter->stop;
	return { $page =~ /^(sql_idgen_.*) (\S+)$/mg };
}

sub series_named
{
	my ($scrape, $name, $column) = @_;
	my ($series) = grep { /^sql_idgen_$name[{]col="$column"/ && !/yet/ } keys %{$scrape};
	return $series // die "$name $column was not scraped\n";
}

# One scrape for 115 minutes, then another.
sub history
{
	my ($before, $after) = @_;
	$after //= $before;
	return { map { $_ => sprintf '%f+0x115 %f+0x5', $before->{$_}, $after->{$_} } keys %{$after} };
}

# Checks which alerts fire at the end of two hours. Each server is { series => promtool's values }.
sub alerts_are
{
	my ($name, $expected, @servers) = @_;
	my @input;
	while (my ($number, $values) = each @servers)
	{
		push @input, { series => s/[{]/{job="fleet",instance="$number",/r, values => $values->{$_} }
		  for keys %{$values};
	}
	my $firing = {
		expr        => 'group by (alertname) (ALERTS{alertstate="firing"})',
		eval_time   => '2h',
		exp_samples => [ map { +{ labels => qq({alertname="$_"}), value => 1 } } @{$expected} ],
	};
	my $test = {
		rule_files       => [ map { "$DOCS/$_.yaml" } qw(mysql-rules alerts) ],
		group_eval_order => [qw(idgen-mysql idgen)],
		tests => [ { interval => '1m', input_series => \@input, promql_expr_test => [$firing] } ]
	};
	my $report;
	return ok(run([ qw(promtool test rules), file_with(encode_json($test)) ], '>&', \$report),
		$name)
	  || diag($report);
}

my $healthy = scrape();
is($healthy->{ series_named($healthy, @{$_}[ 0, 1 ]) }, $_->[2], "$_->[1] is exported")
  for [qw(status node_id 5)], [qw(segment reserved 1000)];
alerts_are('a healthy server raises no alert', [], history($healthy));
alerts_are('two servers with one node id', ['IdgenNodeIdShared'], (history($healthy)) x 2);

# These take hours or a coordinator to bring about, so one scraped series is given new values.
for (
	[qw(IdgenTagRunningOut segment ids_left 1000000-100x120)],
	[qw(IdgenCallsStalling segment stall_seconds 0+3x120)],
	[qw(IdgenCoordinatorFailing status coordinator_failing 1+0x120)],
  )
{
	my ($alert, $name, $column, $values) = @{$_};
	alerts_are("$column raises $alert",
		[$alert], { %{ history($healthy) }, series_named($healthy, $name, $column) => $values });
}

$server->set_clock(-60)->sql->run('DO idgen_snowflake()');
$server->set_clock(0);
my $stepped = scrape();
alerts_are('a step back of the clock', ['IdgenClockStepped'], history($healthy, $stepped));

$sql->run(q{SELECT idgen_advance_segment('order', 1000000)});
$sql->error(q{SELECT idgen_segment('order')});
alerts_are(
	'a tag that is used up',
	[qw(IdgenCheckFindsErrors IdgenDrawsFailing IdgenReservationFailing)],
	history($stepped, scrape())
);

done_testing();
