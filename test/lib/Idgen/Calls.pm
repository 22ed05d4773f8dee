package Idgen::Calls;

# A call of each of the extension's functions. They are found in the catalog, so a new function is
# covered at once; if its call fails, give its arguments better samples here.
use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(prepare_samples routines call_of statement_of);

# By "function.argument", "argument type", and type, in that order.
my %SAMPLES = (
	'idgen_create_segment.tag'    => 'new',
	'restore_segment.tag'         => 'new',
	'create_sequence.tag'         => 'new',
	'idgen_create_mask_key.name'  => 'new',
	'idgen_create_series.name'    => 'new',
	'idgen_ulid_decode.encoded'   => '01H455VB4PEX5VSKNK084SN02Q',
	'idgen_ulid_time.encoded'     => '01H455VB4PEX5VSKNK084SN02Q',
	'format text'                 => '{n}',
	'idgen_typeid_decode.encoded' => 'sample_01h455vb4pex5vsknk084sn02q',
	'idgen_decode.encoded'        => '0000000000001',
	'idgen_try_decode.encoded'    => '0000000000001',
	'col name'                    => 'id',
	'grantee name'                => 'postgres',
	'layout text'                 => 'twitter',
	'max_value bigint'            => 1_000_000,
	'max_step integer'            => 1000,
	'seq regclass'                => 'sample_id_seq',
	'shard integer'               => 0,
	'shared_as text'              => undef,
	'state jsonb'                 => '{"format": 1, "tags": [], "mask_keys": []}',
	bigint                        => 1,
	boolean                       => 'false',
	date                          => '2030-01-01',
	integer                       => 1,
	jsonb                         => '{}',
	name                          => 'public',
	oid                           => 10,
	real                          => 0.5,
	regclass                      => 'sample',
	regrole                       => 'postgres',
	regtype                       => 'integer',
	text                          => 'sample',
	'timestamp with time zone'    => '2030-01-01',
	uuid                          => '01890a5d-ac96-774b-bcce-b302099a8057',
);

my $ROUTINES = <<~'SQL';
	SELECT p.oid, format('%s.%I', pronamespace::regnamespace, proname), proname, prokind = 'p',
		proretset, lanname, proisstrict, pronargs - pronargdefaults,
		ARRAY(SELECT format_type(unnest(proargtypes), NULL)),
		ARRAY(SELECT name FROM unnest(proargnames, proargmodes) AS argument (name, mode)
			WHERE coalesce(mode, 'i') IN ('i', 'b', 'v'))
	FROM pg_proc p JOIN pg_language l ON l.oid = prolang
	JOIN pg_depend ON (classid, objid, deptype) = (p.tableoid, p.oid, 'e')
	WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen')
		AND 'internal'::regtype <> ALL (proargtypes)
	ORDER BY 2, pronargs
	SQL

# Creates what the samples name.
sub prepare_samples
{
	my ($node) = @_;
	$node->sql(
		q{SELECT idgen_create_segment('sample'), idgen_create_mask_key('sample');
		CREATE TABLE sample (id bigserial PRIMARY KEY);
		INSERT INTO sample DEFAULT VALUES;
		SELECT 'SELECT idgen_create_series(''sample'')' FROM pg_proc
		WHERE proname = 'idgen_create_series' \gexec}
	);
	return;
}

sub _sample
{
	my ($function, $name, $type) = @_;
	my ($key) = grep { exists $SAMPLES{$_} } "$function.$name", "$name $type", $type;
	my $value = defined $key ? $SAMPLES{$key} : $type =~ /\]$/ ? '{}' : undef;
	return (defined $value ? "'$value'" : 'NULL') . "::$type";
}

# Returns each as { name, is_procedure, returns_set, language, is_strict, required, arguments }. An
# argument is { name, type, sample }, and the first `required` of them have no default.
sub routines
{
	my ($session) = @_;
	my @routines;
	for my $row ($session->rows($ROUTINES))
	{
		my (
			undef,     $name,   $short,    $procedure, $is_set,
			$language, $strict, $required, $types,     $names
		) = @{$row};
		my @arguments =
		  map { { name => $names->[$_] // q{}, type => $types->[$_] } } keys @{$types};
		$_->{sample} = _sample($short, $_->{name}, $_->{type}) for @arguments;
		push @routines,
		  {
			name         => $name,
			is_procedure => $procedure eq 't',
			returns_set  => $is_set eq 't',
			language     => $language,
			is_strict    => $strict eq 't',
			required     => $required,
			arguments    => \@arguments
		  };
	}
	return @routines;
}

# "name(arguments)", by default with a sample for each that is required.
sub call_of
{
	my ($routine, @arguments) = @_;
	@arguments = map { $_->{sample} } @{ $routine->{arguments} }[ 0 .. $routine->{required} - 1 ]
	  if !@arguments;
	return "$routine->{name}(" . join(', ', @arguments) . ')';
}

sub statement_of
{
	my ($routine, @arguments) = @_;
	return ($routine->{is_procedure} ? 'CALL ' : 'SELECT ') . call_of($routine, @arguments);
}

1;
