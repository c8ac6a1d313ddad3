/* The rules, by file. Each judges every service, process and thread by itself. */
#pragma once

#include "report/findings/rules/inquiry.h"

void judge_exits(const struct inquiry *inquiry);
void judge_loops(const struct inquiry *inquiry);
void judge_memory(const struct inquiry *inquiry);
void judge_resources(const struct inquiry *inquiry);
void judge_requests(const struct inquiry *inquiry);
void judge_peers(const struct inquiry *inquiry);
void judge_grpc(const struct inquiry *inquiry);
/* After the rules about routes, whose findings it adds to. */
void judge_causes(const struct inquiry *inquiry);
/* Likewise, after that one. */
void judge_statements(const struct inquiry *inquiry);
void judge_startup(const struct inquiry *inquiry);
void judge_code(const struct inquiry *inquiry);
void judge_blind_spots(const struct inquiry *inquiry);
