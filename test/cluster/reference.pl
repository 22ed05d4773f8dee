# The reference has every function, column, setting and error of the extension as it is installed.
use strict;
use warnings;

use Idgen::Test;
use List::Util              qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node      = new_node('main');
my $session   = $node->session;
my $reference = slurp_file('docs/reference.md') =~ s/\s+/ /gr;
my $MEMBERS   = q{SELECT objid FROM pg_depend
	WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen')};

sub has_all
{
	my ($text, $name, @wanted) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(@wanted ? join("\n", grep { index($text, $_) < 0 } uniq @wanted) : 'none was found',
		q{}, $name);
}

# The reference writes two forms as "(id bigint [, layout text])", and results apart from arguments.
my $both_forms =
  ($reference =~ s/ \[(, layout text)\]/$1/gr) . ($reference =~ s/ \[, layout text\]//gr);
has_all(
	$both_forms,
	'every function is there, with its arguments and their defaults',
	map {
		s/,? ?OUT [^)]*//r =~ s/\bIN //gr =~ s/(?<=NULL|')::\w+//gr =~ s/'(\d+)'/$1/gr =~
		  s/\binteger\b/int/gr =~ s/timestamp with time zone/timestamptz/gr
	} $session->column(
		"SELECT format('%s(%s)', proname, pg_get_function_arguments(oid)) FROM pg_proc
		WHERE oid IN ($MEMBERS) AND pronamespace = 'public'::regnamespace"
	)
);
is_deeply(
	[
		$session->column(
			"SELECT proname FROM pg_proc
		WHERE oid IN ($MEMBERS) AND obj_description(oid, 'pg_proc') IS NULL"
		)
	],
	[],
	'and has a comment, as the private ones do'
);

has_all(
	$reference,
	'every view and column is there',
	$session->column(
		"SELECT format('`%s`', unnest(ARRAY[relname, attname]))
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE c.oid IN ($MEMBERS) AND relnamespace = 'public'::regnamespace"
	)
);

$session->run(q{LOAD 'idgen'});
has_all(
	$reference,
	'every setting is there',
	$session->column(q{SELECT format('`%s`', name) FROM pg_settings WHERE name LIKE 'idgen.%'})
);

my $shared = $session->value(q{SELECT setting FROM pg_config WHERE name = 'SHAREDIR'});
my $codes  = slurp_file("$shared/errcodes.txt");
my $c      = join q{}, map { slurp_file($_) } glob 'src/postgres/*/*.c';
my $sql    = join q{}, map { slurp_file($_) } glob 'sql/install/*.sql';
has_all(
	$reference,
	'every SQLSTATE that the source raises is there',
	grep  { !/XX000|57014/ }
	  map { $codes =~ /^(\w{5})\s+E\s.*\b$_\b/m ? "| `$1` |" : () } $c =~ /\b(ERRCODE_\w+)/g,
	$sql =~ /RAISE ([a-z_]+) USING/g
);

has_all(
	slurp_file('docs/operating.md'),
	'every code of idgen_check is explained',
	map { "`$_`" } $sql =~ /(?:'error'|'warning'|'warning' END),\s+'(\w+)',/g
);

done_testing();
