/*
 * Messages of one type that follow each other read as one message, with their repeated fields
 * joined. So a large message is written in small pieces, and never held in memory.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

void protobuf_write(FILE *out, const ProtobufCMessage *message);
void protobuf_write_varint(FILE *out, uint64_t number);
