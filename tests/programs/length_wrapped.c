// A subtraction goes below zero, and the result is a copy's length.
//
// bug difference: out-of-bounds ["\u0003", "\u0000"]
// clean: ["\u0010payload!"]
#include "input.h"

enum { HEADER_SIZE = 8 };

struct packet {
    uint32_t payload_size;
    char *payload;
};

SEPARATE void read_header(struct packet *packet) {
    uint32_t total = read_byte();
    packet->payload_size = total - HEADER_SIZE; // cause: difference
}

SEPARATE void read_payload(struct packet *packet, const char *from) {
    memcpy(packet->payload, from, packet->payload_size);
}

int main(void) {
    char *received = calloc(1, 256);
    struct packet packet = {0, malloc(256)};
    load_input();
    read_header(&packet);
    read_payload(&packet, received);
    free(packet.payload);
    free(received);
}
