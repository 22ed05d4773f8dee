package Idgen::Test;

# What every server test imports. docs/development.md has an example.
use strict;
use warnings;

use Exporter qw(import);
use Idgen::Ledger;
use Idgen::Node;
use Idgen::Wait qw(wait_until);

our @EXPORT    = qw(new_node new_ledger wait_until);    ## no critic (ProhibitAutomaticExportation)
our @EXPORT_OK = qw(tell_user);

# PostgreSQL::Test::Utils sends STDERR to a log, where the reason for a test's death would be hidden.
$SIG{__DIE__} = sub { Test::More::diag("died: $_[0]") if defined $^S && !$^S };

# Returns a running server with idgen created in the database "postgres". Options:
#   conf         => { setting => value }   added to postgresql.conf
#   clock        => OFFSET                 run under libfaketime, starting at this offset (0 is fine)
#   disk         => { NAME => FILE }       or under test/preload/disk.c, with these variables
#   version      => MAJOR                  another staged version of PostgreSQL (see ALSO)
#   install_path => DIRECTORY              or any other installation
#   initdb       => [ARGUMENTS]            run initdb afresh, rather than copy a template
#   extension    => 0                      do not create the extension
#   start        => 0                      do not start it either
sub new_node
{
	my ($name, %options) = @_;
	my $node = Idgen::Node->create($name, %options);
	return $node if !($options{start} // 1);

	$node->start;
	$node->sql('CREATE EXTENSION idgen') if $options{extension} // 1;
	return $node;
}

sub new_ledger
{
	return Idgen::Ledger->new;
}

# The harness has taken STDOUT for its log.
sub tell_user
{
	my (@lines) = @_;
	print { Test::More->builder->output } map { "$_\n" } @lines;
	return;
}

1;
