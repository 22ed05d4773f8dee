package Idgen::Manual;

# Reads the examples out of the manual, so that tests can run them as they are printed.
use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);

our @EXPORT_OK = qw(sql_blocks);

# Returns each block fenced as "sql" in a Markdown file, as { line, sql }.
sub sql_blocks
{
	my ($file) = @_;
	open my $page, '<', $file or croak "could not open $file: $!";
	my $text = do { local $/ = undef; <$page> };
	close $page or croak "could not read $file: $!";
	my @blocks;
	while ($text =~ /^ *```sql\n(.*?)^ *```$/msg)
	{
		my ($sql, $before) = ($1, substr $text, 0, $-[0]);
		push @blocks, { line => 1 + ($before =~ tr/\n//), sql => $sql };
	}
	return @blocks;
}

1;
