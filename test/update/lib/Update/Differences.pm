package Update::Differences;

# Where the release's own tests may fail on the new one. Only an addition or a corrected result is
# a reason.
use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(allowed unused);

# `text` matches a failed pgTAP check with its diagnostics, or a line of a regression file's diff.
# With `library`, the new library makes the difference even before the update.
my @DIFFERENCES = (
	{
		file => 'catalog.sql',
		text => qr/^Table idgen_status .*Extra columns:(?!.*Missing)/s,
		why  => 'idgen_status has new columns at its end',
	},
	map {
		+{
			file    => $_,
			text    => qr/^. HINT:  (?:Create it with|A default names it|If it has issued no IDs)/,
			library => 1,
			why     => 'the hint for a missing tag led to one that started at 1, under its rows',
		}
	} qw(defaults.out schemas.out transactions.out)
);

sub allowed
{
	my ($stage, $file, $text) = @_;
	my @matches =
	  grep { $_->{file} eq $file && $text =~ $_->{text} && ($stage eq 'after' || $_->{library}) }
	  @DIFFERENCES;
	$_->{used} = 1 for @matches;
	return scalar @matches;
}

sub unused
{
	return map { "$_->{file}: $_->{why}" } grep { !$_->{used} } @DIFFERENCES;
}

1;
