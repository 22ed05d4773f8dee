/*
 * channel.c
 *		One connection to a Redis server or a sentinel, with or without TLS.
 */
#include "coordinator/drivers/redis/channel.h"

#include <sys/socket.h>

#ifdef IDGEN_REDIS_TLS
#include <hiredis/hiredis_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#endif

static bool
lost(const Channel *channel, IdgenProblem *problem)
{
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "The connection to Redis failed: %s.",
						 channel->redis != NULL ? channel->redis->errstr : "out of memory");
}

#ifdef IDGEN_REDIS_TLS

static bool
tls_failed(IdgenFleetStatus status, const char *what, IdgenProblem *problem)
{
	unsigned long code = ERR_peek_error();
	const char *reason = ERR_GET_LIB(code) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(code))
														  : ERR_reason_error_string(code);

	ERR_clear_error();
	return idgen_problem(problem, status, "%s: %s.", what,
						 reason != NULL ? reason : "the connection was closed");
}

/* hiredis's own contexts check the chain but not the host's name, so this makes one that does. */
static SSL *
new_session(const char *host, const Access *access, IdgenProblem *problem)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	const char *key = access->key != NULL ? access->key : access->cert;
	SSL *session = NULL;

	/* An encrypted key must fail, not ask at the server's terminal. */
	if (context != NULL)
		SSL_CTX_set_default_passwd_cb_userdata(context, "");
	if (context == NULL ||
		(access->cacert != NULL ? SSL_CTX_load_verify_locations(context, access->cacert, NULL)
								: SSL_CTX_set_default_verify_paths(context)) != 1)
		tls_failed(IDGEN_FLEET_BAD_SETTING, "Could not load the URL's cacert", problem);
	else if (key != NULL && (access->cert == NULL ||
							 SSL_CTX_use_certificate_chain_file(context, access->cert) != 1 ||
							 SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1))
		tls_failed(IDGEN_FLEET_BAD_SETTING, "Could not load the URL's cert and key", problem);
	else if ((session = SSL_new(context)) == NULL ||
			 (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) != 1 &&
			  (SSL_set1_host(session, host) != 1 || SSL_set_tlsext_host_name(session, host) != 1)))
	{
		tls_failed(IDGEN_FLEET_UNREACHABLE, "Could not set up TLS", problem);
		SSL_free(session);
		session = NULL;
	}
	else
		SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
	SSL_CTX_free(context);
	return session;
}

static bool
shake_hands(Channel *channel, SSL *session, IdgenProblem *problem)
{
	IdgenWaiter *waiter = channel->waiter;
	int error;

	while ((error = SSL_get_error(session, SSL_connect(session))) != SSL_ERROR_NONE)
	{
		if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
			return tls_failed(IDGEN_FLEET_UNREACHABLE, "The TLS handshake with Redis failed",
							  problem);
		if (!waiter->wait(waiter, channel->redis->fd,
						  error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, problem))
			return false;
	}
	return true;
}

static bool
start_tls(Channel *channel, const char *host, const Access *access, IdgenProblem *problem)
{
	IdgenWaiter *waiter = channel->waiter;
	int fd = channel->redis->fd;
	SSL *session;
	int error = 0;
	bool is_owned;
	bool ok;

	if (!waiter->wait(waiter, fd, POLLOUT, problem))
		return false;
	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)}) == 0 &&
		error != 0)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
							 "The connection to Redis failed: %s.", strerror(error));
	ERR_clear_error();
	if ((session = new_session(host, access, problem)) == NULL)
		return false;

	/* hiredis begins the handshake, and owns the session if that went well. */
	is_owned = redisInitiateSSL(channel->redis, session) == REDIS_OK;
	ok = is_owned ? shake_hands(channel, session, problem) : lost(channel, problem);
	if (!ok && SSL_get_verify_result(session) != X509_V_OK)
	{
		idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Redis's certificate is refused: %s.",
					  X509_verify_cert_error_string(SSL_get_verify_result(session)));
		idgen_problem_lasts(problem, true);
	}
	if (!is_owned)
		SSL_free(session);
	return ok;
}

#endif

bool
channel_open(Channel *channel, IdgenEndpoint endpoint, const Access *access, IdgenProblem *problem)
{
#ifndef IDGEN_REDIS_TLS
	if (access->tls)
		return idgen_problem(problem, IDGEN_FLEET_NOT_BUILT,
							 "rediss:// needs a hiredis with TLS (package libhiredis-dev 1.0 or "
							 "later), and idgen was built with one that has none.");
#endif
	channel->redis = endpoint.port == 0 ? redisConnectUnixNonBlock(endpoint.host)
										: redisConnectNonBlock(endpoint.host, endpoint.port);
	if (channel->redis == NULL || channel->redis->err != 0)
		return lost(channel, problem);
#ifdef IDGEN_REDIS_TLS
	if (access->tls)
		return start_tls(channel, endpoint.host, access, problem);
#endif
	return true;
}

void
channel_close(Channel *channel)
{
	freeReplyObject(channel->reply);
	redisFree(channel->redis);
	channel->reply = NULL;
	channel->redis = NULL;
}

bool
channel_log_in(Channel *channel, const Access *access, IdgenProblem *problem)
{
	const redisReply *reply;

	if (access->password == NULL)
		return access->user == NULL ||
			   idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "The URL names a Redis user, but no password file is set.");
	if (access->user != NULL
			? !channel_exchange(channel, problem, "AUTH %s %s", access->user, access->password)
			: !channel_exchange(channel, problem, "AUTH %s", access->password))
		return false;

	/* Only the error's code, since some errors quote the command's arguments. */
	reply = channel->reply;
	if (reply->type != REDIS_REPLY_ERROR)
		return true;
	idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
				  "Redis refused the user name or password (%.*s).", (int) strcspn(reply->str, " "),
				  reply->str);
	return idgen_problem_lasts(problem, strstr(reply->str, "max number of clients") == NULL);
}

bool
channel_exchange(Channel *channel, IdgenProblem *problem, const char *format, ...)
{
	redisContext *redis = channel->redis;
	IdgenWaiter *waiter = channel->waiter;
	va_list arguments;
	int sent = 0;
	int status;

	freeReplyObject(channel->reply);
	channel->reply = NULL;
	va_start(arguments, format);
	status = redisvAppendCommand(redis, format, arguments);
	va_end(arguments);
	while (status == REDIS_OK && channel->reply == NULL)
	{
		if (!waiter->wait(waiter, redis->fd, sent ? POLLIN : POLLOUT, problem))
			return false;
		if (!sent)
			status = redisBufferWrite(redis, &sent);
		else if ((status = redisBufferRead(redis)) == REDIS_OK)
			status = redisGetReplyFromReader(redis, (void **) &channel->reply);
	}
	return status == REDIS_OK || lost(channel, problem);
}

bool
channel_refused(const Channel *channel, const char *code)
{
	return channel->reply->type == REDIS_REPLY_ERROR &&
		   strncmp(channel->reply->str, code, strlen(code)) == 0;
}

bool
channel_expect(const Channel *channel, int type, size_t elements, IdgenProblem *problem)
{
	static const char *const lasting[] = {"NOAUTH",      "NOPERM",       "WRONGTYPE",
										  "DENIED",      "ERR DB index", "ERR unknown command",
										  "ERR The user"};
	const redisReply *reply = channel->reply;

	if (reply->type == type && reply->elements == elements)
		return true;
	if (channel_refused(channel, "MOVED") || channel_refused(channel, "CLUSTERDOWN") ||
		channel_refused(channel, "ERR SELECT is not allowed in cluster"))
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING, IDGEN_NO_CLUSTER);
	idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Redis answered: %s",
				  reply->type == REDIS_REPLY_ERROR ? reply->str : "something unexpected.");
	for (size_t i = 0; i < sizeof(lasting) / sizeof(lasting[0]); i++)
		idgen_problem_lasts(problem, channel_refused(channel, lasting[i]));
	return false;
}

const char *
channel_element(const Channel *channel, size_t index)
{
	const redisReply *reply = channel->reply->element[index];

	return reply->type == REDIS_REPLY_STRING ? reply->str : "";
}
