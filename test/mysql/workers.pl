# Workers open and close their sessions at the same time. MySQL closes every internal session when it
# sees no thread left that uses one, so it must not see that just before another worker begins.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL;
use Test::More;

my $ROUNDS = 40;
my $server = Idgen::MySQL->new('main', preload => 'sessions');
my @tags   = qw(one other);
$server->create_tag($_, step => 1, max_step => 1, prefetch => 1) for @tags;
my %session = map { $_ => $server->session } @tags;

# The second worker starts at about the time when the first one ends.
my %drawn;
for my $round (1 .. $ROUNDS)
{
	$session{one}->start(q{SELECT idgen_segment('one')});
	$session{other}->start("SELECT SLEEP($round * 0.0015) + idgen_segment('other')");
	push @{ $drawn{$_} }, $session{$_}->finish for @tags;
}
is_deeply($drawn{$_}, [ 1 .. $ROUNDS ], "tag $_ has every reservation") for @tags;
unlike($server->log_text, qr/forcefully/, 'the server has closed no session under a worker');

done_testing();
