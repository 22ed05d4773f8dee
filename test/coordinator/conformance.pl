# One suite, conformance.c, against a real server of each kind.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Test;
use IPC::Run qw(start);
use Test::More;

my ($version) = qx(pg_config --version) =~ /(\d\S*)/;

my @runs;
for my $kind (@Idgen::Coordinator::KINDS)
{
	my $run = { kind => $kind, coordinator => Idgen::Coordinator->new($kind) };
	$run->{process} = start [ "build/pg$version/conformance", $run->{coordinator}->url(1), 1100 ],
	  \undef, '>&', \$run->{output};
	push @runs, $run;
}
for my $run (@runs)
{
	my $finished = $run->{process}->finish;
	for (split /\n/, $run->{output})
	{
		/^(not )?ok \d+ - (.*)/ ? ok(!$1, "$run->{kind}: $2") : /^1[.][.]/ || diag($_);
	}
	ok($finished, "$run->{kind}: the suite runs to its end");
}
done_testing();
