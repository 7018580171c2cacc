#!/usr/bin/env perl
# A store of settings in Perl, behind the line protocol: ./settings.pl [--repaired]

use strict;
use warnings;
use JSON::PP;

my $repaired = grep { $_ eq "--repaired" } @ARGV;
my $json = JSON::PP->new->utf8;
my %settings;

my %operations = (
    set => sub { $settings{ $_[0]{name} } = $_[0]{value}; undef },
    get => sub {
        my $value = $settings{ $_[0]{name} };
        # The fault: to Perl, "" and "0" are false.
        $repaired ? $value // "default" : $value || "default";
    },
    unset => sub { delete $settings{ $_[0]{name} } // die "KeyError\n"; undef },
);

sub answer {
    my ($step) = @_;
    my $operation = $operations{ $step->{call} } or return { unsupported => "it has no $step->{call}" };
    my $value = eval { $operation->($step->{arguments}) };
    return $@ ? { error => $@ =~ s/\n//r } : { value => $value };
}

sub reply { print $json->encode($_[0]), "\n" }

$| = 1;
while (my $line = <STDIN>) {
    my $request = $json->decode($line);
    if ($request->{type} eq "hello") {
        reply({ protocol => 1, languages => ["calls"] });
        next;
    }
    %settings = ();
    my @answers;
    for my $step (@{ $request->{steps} }) {
        push @answers, answer($step);
        reply({ answers => [ splice @answers ] }) if $request->{stream};
    }
    reply({ answers => \@answers, done => JSON::PP::true });
}
