# Every SQL block of these pages runs, in order, in one session on a new server for each page.
use strict;
use warnings;

use Idgen::Manual qw(sql_blocks);
use Idgen::Test;
use Test::More;

# The others show what needs more servers, or MariaDB and MySQL.
my @PAGES = grep { !/fleet|mysql/ && sql_blocks($_) } glob 'docs/*.md';

for my $page (glob('README*.md'), @PAGES)
{
	my @blocks = sql_blocks($page);
	ok(@blocks > 0, "$page has examples");

	my $creates = grep { $_->{sql} =~ /^CREATE EXTENSION (?:IF NOT EXISTS )?idgen/m } @blocks;
	my $node    = new_node($page =~ s/\W/_/gr, extension => !$creates);

	# One script, since a block may use what an earlier one set. psql stops at the first error.
	my $script = join q{}, map { "$_->{sql}\n\\echo finished $_->{line}\n" } @blocks;
	my (undef, $output, $errors) = $node->psql('postgres', $script);
	for my $line (map { $_->{line} } @blocks)
	{
		next if ok(scalar($output =~ /^finished $line$/m), "the block at $page:$line runs");
		diag($errors);
		last;
	}
	cmp_ok($node->sql('INSERT INTO products DEFAULT VALUES RETURNING id'),
		'>', 1, 'the identity that comes back goes on above its rows')
	  if $page eq 'docs/adopting.md';
	$node->stop;
}
done_testing();
