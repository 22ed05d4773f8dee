package Update::Differences;

# Where a release's own tests may fail on the new one. Only an addition, a corrected result or a break
# that the changelog names is a reason.
use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(allowed is_outdated);

# Files whose later checks build on a result that has changed.
my %OUTDATED = (
	'adopt.sql'          => 'adoption leaves identity columns, and moves no counter on a guess',
	'adopt_sequence.sql' => 'adoption changes no table',
	'check.sql'          => 'a fix moves no counter on a guess',
	'resync.sql'         => 'nor does a resync',
	'series_columns.sql' => 'the trigger also numbers a draft on UPDATE',
);

# Each pattern matches a failed pgTAP check with its diagnostics, or a line of a regression file's diff.
my $NEW_HINT    = qr/^. HINT:  (?:Create it with|A default names it|If it has issued no IDs)/;
my %DIFFERENCES = (

	# Views have new columns at their ends.
	'catalog.sql' =>
	  qr/^Table idgen_status .*Extra columns:(?!.*Missing)|^idgen_series keeps its columns/s,

	# currval is right now, and the batch after a setval has one ID.
	'nextval.sql' => qr/^(?:currval does not get the limit|and for the limit itself)/,

	# A small range comes from the batch in memory.
	'tags.sql'    => qr/^(?:a range spares the batch|and draws pass over the range)/,
	'schemas.out' => qr/$NEW_HINT|^. (?:order[|])?1[01]\d$/,

	# 0.1.0's hint for a missing tag led to one that started at 1, under its rows.
	'defaults.out'     => $NEW_HINT,
	'transactions.out' => $NEW_HINT,
);

sub is_outdated
{
	my ($file) = @_;
	return exists $OUTDATED{$file};
}

sub allowed
{
	my ($file, $text) = @_;
	return $DIFFERENCES{$file} && $text =~ $DIFFERENCES{$file};
}

1;
