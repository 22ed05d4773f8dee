# Runs one pgTAP file on a new server that has pgtap and idgen, and passes its TAP through.
use strict;
use warnings;

use Idgen::Test;
use IPC::Run qw(run);
use Test::More;

my $node = new_node('pgtap');
$node->sql('CREATE EXTENSION pgtap');

my @psql      = (qw(psql -XAtq -v ON_ERROR_STOP=1 -d), $node->connstr('postgres'));
my $succeeded = run([ @psql, '-f', $ARGV[0] ], '>', \my $tap, '2>', \my $messages);

# The harness has taken STDOUT for its log.
print { Test::More->builder->output } $tap;
print $messages;
diag(grep { /^#/ } split /^/, $tap) if $tap =~ /^not ok/m;
diag($messages)                     if !$succeeded;
exit($succeeded ? 0 : 1);
