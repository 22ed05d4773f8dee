# Series go on after pg_upgrade from this version of PostgreSQL to 18.
use strict;
use warnings;

use Idgen::Test;
use Test::More;

my $old  = new_node('old', initdb => ['--data-checksums']);
my $new  = new_node('new', initdb => ['--data-checksums'], version => 18, start => 0);
my $DRAW = q{SELECT idgen_number('order'), idgen_number('ticket', 'acme')};
$old->sql(
	qq{CREATE ROLE app; SELECT idgen_create_series('order'), idgen_create_series('ticket', gapless => true);
	SELECT idgen_grant_series(name, 'app') FROM idgen_series; $DRAW FROM generate_series(1, 100)}
);
$old->stop;

chdir $new->basedir or BAIL_OUT("could not enter the new server's directory: $!");
my %nodes   = (old => $old, new => $new);
my @options = map {
	(
		"--$_-datadir" => $nodes{$_}->data_dir,
		"--$_-bindir"  => $nodes{$_}->config_data('--bindir'),
		"--$_-port"    => $nodes{$_}->port
	)
} keys %nodes;
$new->command_ok([ qw(pg_upgrade --no-sync --socketdir), $new->host, @options ],
	'pg_upgrade completes');
chdir $ENV{TMPDIR} or BAIL_OUT("could not leave it: $!");

$new->start;
my ($order, $ticket) = split /[|]/, $new->sql("SET ROLE app; $DRAW");
cmp_ok($order, '>', 100, 'a grantee draws above the old numbers');
is($ticket, 101, 'and the next one of a gapless counter');
is($new->sql(q{SELECT count(*) FROM idgen_check() WHERE severity = 'error'}),
	0, 'the health check is content');

done_testing();
