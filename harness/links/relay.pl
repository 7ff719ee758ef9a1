# Runs inside a container on one held exec, and carries all the connections of a link.
# It needs only perl-base, and it ends, with its children, when its standard input does.
#
# A message is a tag, three bytes that number a connection, a 32-bit length and a payload.
#   in:  H hello, O open (kind and arguments, each ended by NUL), D data, E end of input, C close
#   out: H hello, O opened, F failed to open (errno as a byte, and why), D data, S stderr, X closed (exit code as a byte)
use strict;
use IO::Socket::UNIX;
use IO::Socket::IP;
use POSIX ();

$SIG{PIPE} = 'IGNORE';
binmode STDIN;
binmode STDOUT;
my %connections;
my $inbox = '';

sub emit {
    my $message = pack 'a a3 N/a*', $_[0], $_[1], $_[2] // '';
    while (length $message) {
        my $sent = syswrite STDOUT, $message or finish();
        substr $message, 0, $sent, '';
    }
}

sub hang_up {
    my $peer = delete $connections{$_[0]} or return;
    my $child = $peer->{child};
    %$peer = ();
    return unless $child;
    kill 'KILL', -$child;
    waitpid $child, 0;
}

sub failure { pack 'C a*', $! + 0, "$!" }

sub finish { hang_up($_) for keys %connections; exit }

sub start_program {
    my $peer = shift;
    pipe my $input, $peer->{to};
    pipe $peer->{from}, my $output;
    pipe $peer->{errors}, my $error_output;
    pipe my $failure, my $report;    # closed by a successful exec
    defined($peer->{child} = fork) or return failure();
    unless ($peer->{child}) {
        setpgrp;
        $SIG{PIPE} = 'DEFAULT';
        POSIX::dup2(fileno $input, 0);
        POSIX::dup2(fileno $output, 1);
        POSIX::dup2(fileno $error_output, 2);
        { exec { $_[0] } @_ }
        syswrite $report, failure();
        POSIX::_exit(127);
    }
    close $report;
    sysread $failure, my $why, 200;
    return $why;
}

sub open_connection {
    my ($number, $words) = @_;
    my ($kind, @arguments) = $words =~ /([^\0]*)\0/g;
    my $peer = $connections{$number} = {unsent => ''};
    my $why;
    if ($kind eq 'program') {
        $why = start_program($peer, @arguments);
    } else {
        $peer->{to} = $peer->{from} = $kind eq 'unix'
            ? IO::Socket::UNIX->new(Peer => $arguments[0], Timeout => 5)
            : IO::Socket::IP->new(PeerHost => $arguments[0], PeerPort => $arguments[1], Timeout => 5);
        $why = $kind eq 'unix' ? failure() : "\0" . ($@ || 'cannot connect') unless $peer->{to};
    }
    if ($why) { hang_up($number); return emit 'F', $number, $why }
    $peer->{to}->blocking(0);
    emit 'O', $number;
}

sub obey {
    sysread STDIN, $inbox, 65536, length $inbox or finish();
    while (length $inbox >= 8) {
        my ($tag, $number, $size) = unpack 'a a3 N', $inbox;
        last if length $inbox < 8 + $size;
        my $payload = substr substr($inbox, 0, 8 + $size, ''), 8;
        my $peer = $connections{$number} // {};
        if    ($tag eq 'D') { $peer->{unsent} .= $payload if $peer->{to} }
        elsif ($tag eq 'O') { open_connection($number, $payload) }
        elsif ($tag eq 'E') { $peer->{ending} = 1 }
        elsif ($tag eq 'C') { hang_up($number) }
        elsif ($tag eq 'H') { emit 'H', $number }
    }
}

sub send_unsent {
    my $peer = shift;
    if ($peer->{to} && length $peer->{unsent}) {
        my $sent = syswrite $peer->{to}, $peer->{unsent};
        if    ($sent)                  { substr $peer->{unsent}, 0, $sent, '' }
        elsif ($! != POSIX::EAGAIN()) { $peer->{unsent} = '' }
    }
    $peer->{to} = undef if $peer->{ending} && !length $peer->{unsent};
}

sub forward {
    my ($tag, $number, $handle) = @_;
    my $got = sysread $handle, my $data, 65536;
    emit $tag, $number, $data if $got;
    return $got || (!defined $got && $! == POSIX::EAGAIN());
}

sub is_exiting { $_[0]{child} && !$_[0]{from} }

sub pass_on {
    my ($number, $readable) = @_;
    my $peer = $connections{$number};
    if ($peer->{errors} && vec $readable, fileno $peer->{errors}, 1) {
        forward('S', $number, $peer->{errors}) or $peer->{errors} = undef;
    } elsif (is_exiting($peer) && waitpid $peer->{child}, POSIX::WNOHANG()) {
        emit 'X', $number, chr($? & 127 ? 128 + ($? & 127) : $? >> 8);
        hang_up($number);
    }
    if ($peer->{from} && vec $readable, fileno $peer->{from}, 1 and !forward('D', $number, $peer->{from})) {
        $peer->{from} = undef;
        unless ($peer->{child}) { emit 'X', $number, "\0"; hang_up($number) }
    }
}

while (1) {
    my ($reads, $writes) = ("\1", '');
    for my $peer (values %connections) {
        send_unsent($peer);
        vec($reads, fileno $_, 1) = 1 for grep { $_ } $peer->{from}, $peer->{errors};
        vec($writes, fileno $peer->{to}, 1) = 1 if $peer->{to} && length $peer->{unsent};
    }
    next if select($reads, $writes, undef, (grep { is_exiting($_) } values %connections) ? 0.001 : undef) < 0;
    pass_on($_, $reads) for keys %connections;
    obey() if vec $reads, 0, 1;
}
