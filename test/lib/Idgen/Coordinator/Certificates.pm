package Idgen::Coordinator::Certificates;

# Throwaway certificates for TLS: an authority, and one that it signs for the address 127.0.0.1.
use strict;
use warnings;

use Carp       qw(croak);
use Exporter   qw(import);
use File::Temp qw(tempdir);
use IPC::Run   qw(run);

our @EXPORT_OK = qw(new_certificates);

# Returns the paths under the keys "ca", "cert" and "key".
sub new_certificates
{
	my $directory = tempdir('tlsXXXX', TMPDIR => 1);
	my %path      = map { $_ => "$directory/$_.pem" } qw(ca ca_key cert key);
	my @request = qw(openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256);
	for my $arguments (
		[ qw(-subj /CN=authority -keyout), $path{ca_key}, -out => $path{ca} ],
		[
			qw(-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE),
			-CA     => $path{ca},
			-CAkey  => $path{ca_key},
			-keyout => $path{key},
			-out    => $path{cert}
		]
	  )
	{
		my $output;
		run [ @request, @{$arguments} ], \undef, '>&', \$output or croak "openssl failed: $output";
	}
	return \%path;
}

1;
