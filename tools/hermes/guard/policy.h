/* Postfix's policy delegation protocol (SMTPD_POLICY_README), and the guard's one rule. */
#pragma once

/* Answers an smtpd until it hangs up, and closes the descriptor. */
void policy_serve(int connection);
